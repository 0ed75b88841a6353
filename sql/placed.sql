SELECT
    record,
    leader::BIGINT AS leader,
    CASE
        WHEN NOT removes THEN NULL
        WHEN relationship = 'contained' THEN 'containment'
        WHEN relationship = 'paraphrase' THEN 'semantic'
        ELSE 'near'
    END AS removed_by,
    relationship,
    similarity
FROM placements
UNION ALL
SELECT
    record,
    NULL AS leader,
    'earlier_snapshot' AS removed_by,
    relationship,
    similarity
FROM snapshot_links
WHERE removes;
