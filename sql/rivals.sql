-- An exact copy shares the fate of its first copy: it has the same text, so the same score against the leader.
CREATE OR REPLACE TEMP TABLE placed AS
SELECT
    exact.record,
    exact.rank,
    coalesce(near.leader, exact.first_copy) AS leader,
    CASE
        WHEN history.removes THEN NULL
        WHEN near.removes THEN near.leader
        ELSE exact.first_copy
    END AS kept_copy,
    CASE
        WHEN history.removes THEN 'earlier_snapshot'
        WHEN exact.record <> exact.first_copy THEN 'exact'
        WHEN near.removes AND near.relationship = 'contained' THEN 'containment'
        WHEN near.removes AND near.relationship = 'paraphrase' THEN 'semantic'
        WHEN near.removes THEN 'near'
    END AS removed_by,
    CASE
        WHEN history.removes THEN history.relationship
        WHEN exact.record <> exact.first_copy AND near.removes IS NOT TRUE
            THEN if(own_file.sha256 = first_file.sha256, 'same_file', 'same_text')
        ELSE near.relationship
    END AS relationship,
    CASE
        WHEN history.removes THEN history.similarity
        WHEN exact.record <> exact.first_copy AND near.removes IS NOT TRUE THEN 1
        ELSE near.similarity
    END AS similarity
FROM exact_groups AS exact
LEFT JOIN placements AS near ON exact.first_copy = near.record
LEFT JOIN snapshot_links AS history ON exact.first_copy = history.record
LEFT JOIN file_hashes AS own_file ON exact.record = own_file.record
LEFT JOIN file_hashes AS first_file ON exact.first_copy = first_file.record;

SELECT
    kept_copy,
    count(*) AS copies,
    arg_min(record, rank) AS rival
FROM placed
WHERE record <> kept_copy
GROUP BY kept_copy;
