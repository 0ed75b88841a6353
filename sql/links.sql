-- Only kept records are linked, and only to kept ones.
CREATE OR REPLACE TEMP TABLE kept_links AS
WITH found AS (
    SELECT
        record,
        other,
        NULL AS earlier_id,
        $snapshot AS other_snapshot,
        relationship,
        similarity,
        'scope' AS crosses
    FROM scope_links
    UNION ALL
    SELECT
        record,
        leader AS other,
        NULL AS earlier_id,
        $snapshot AS other_snapshot,
        'near_copy' AS relationship,
        similarity,
        NULL AS crosses
    FROM verified_clusters
    UNION ALL
    SELECT
        record,
        NULL AS other,
        other_id AS earlier_id,
        other_snapshot,
        relationship,
        similarity,
        'snapshot' AS crosses
    FROM snapshot_links
)

SELECT found.*
FROM found
SEMI JOIN decontaminated_set AS kept ON found.record = kept.record
WHERE found.other IS NULL OR found.other IN (SELECT partner.record FROM decontaminated_set AS partner);

SELECT
    own.id,
    coalesce(kept_links.earlier_id, theirs.id) AS other_id,
    kept_links.other_snapshot,
    kept_links.relationship,
    kept_links.similarity
FROM kept_links
INNER JOIN snapshot_inputs AS own ON kept_links.record = own.record
LEFT JOIN snapshot_inputs AS theirs ON kept_links.other = theirs.record
ORDER BY kept_links.record, kept_links.other_snapshot, kept_links.relationship;
