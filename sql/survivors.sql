-- An exact copy shares the fate of its first copy: it has the same text, so the same score against the leader.
CREATE TABLE survivors AS
WITH placed AS (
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
            WHEN near.removes THEN 'near'
        END AS removed_by,
        CASE
            WHEN history.removes THEN history.relationship
            WHEN near.removes THEN 'near_copy'
            WHEN exact.record <> exact.first_copy THEN 'same_text'
            WHEN near.record IS NOT NULL THEN 'near_copy'
        END AS relationship,
        CASE
            WHEN history.removes THEN history.similarity
            WHEN near.removes THEN near.similarity
            WHEN exact.record <> exact.first_copy THEN 1
            ELSE near.similarity
        END AS similarity
    FROM exact_groups AS exact
    LEFT JOIN verified_clusters AS near ON exact.first_copy = near.record
    LEFT JOIN snapshot_links AS history ON exact.first_copy = history.record
),

rivals AS (
    SELECT
        placed.kept_copy,
        count(*) AS copies,
        max(texts.characters) AS longest
    FROM placed
    INNER JOIN normalized_text AS texts ON placed.record = texts.record
    WHERE placed.record <> placed.kept_copy
    GROUP BY placed.kept_copy
),

winners AS (
    SELECT
        rivals.kept_copy,
        rivals.copies,
        if(texts.characters > rivals.longest, 'longest', 'smallest id') AS keep_rule
    FROM rivals
    INNER JOIN normalized_text AS texts ON rivals.kept_copy = texts.record
)

SELECT
    placed.record,
    placed.leader,
    placed.removed_by,
    placed.relationship,
    placed.similarity,
    winners.keep_rule,
    coalesce(families.family_leader, placed.leader)::UINTEGER AS family_leader,
    if(placed.removed_by IS NULL, placed.leader, placed.kept_copy) AS canonical,
    if(placed.removed_by IS NULL, 1 + coalesce(winners.copies, 0), 0) AS copy_count
FROM placed
LEFT JOIN winners ON placed.record = winners.kept_copy
LEFT JOIN families ON placed.leader = families.leader;

SELECT
    count(*) FILTER (removed_by IS NULL) AS survivors,
    count(removed_by) AS duplicates
FROM survivors;
