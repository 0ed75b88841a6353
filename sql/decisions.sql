SET VARIABLE own_snapshot = $snapshot;

CREATE OR REPLACE TEMP TABLE earlier AS
SELECT
    exact.record,
    history.other_id,
    history.other_snapshot
FROM exact_groups AS exact
INNER JOIN snapshot_links AS history ON exact.first_copy = history.record
WHERE history.removes
ORDER BY exact.record;

-- Leaks name their evaluation item in the table of leaks, and no canonical record.
CREATE OR REPLACE TEMP VIEW fates AS
SELECT
    survivors.record,
    survivors.leader,
    survivors.family_leader,
    if(removed_leaks.record IS NULL, survivors.canonical, NULL) AS canonical,
    if(removed_leaks.record IS NULL, earlier.other_id, NULL) AS earlier_id,
    if(removed_leaks.record IS NULL, coalesce(earlier.other_snapshot, getvariable('own_snapshot')), NULL)
        AS canonical_snapshot,
    removed_leaks.record IS NULL AND coalesce(survivors.record = survivors.canonical, FALSE) AS is_canonical,
    removed_leaks.record IS NULL AND survivors.removed_by IS NULL AS kept,
    if(removed_leaks.record IS NULL, survivors.removed_by, 'decontam') AS removed_by,
    if(removed_leaks.record IS NULL, survivors.relationship, 'leak') AS relationship,
    if(removed_leaks.record IS NULL, survivors.similarity, removed_leaks.score) AS similarity,
    if(removed_leaks.record IS NULL, survivors.copy_count, 0) AS copy_count,
    if(removed_leaks.record IS NULL, survivors.keep_rule, NULL) AS keep_rule,
    if(removed_leaks.record IS NULL, survivors.kinds, NULL) AS kinds
FROM survivors
LEFT JOIN removed_leaks ON survivors.record = removed_leaks.record
LEFT JOIN earlier ON survivors.record = earlier.record;

-- The removals that the report can show. Of those that lose nothing, a few are enough.
CREATE OR REPLACE TEMP TABLE removals AS
WITH chosen AS (
    SELECT * FROM fates
    WHERE NOT kept AND (removed_by <> 'exact' OR similarity < 1)
    UNION ALL
    SELECT fates.* FROM fates
    SEMI JOIN earliest_copies ON fates.record = earliest_copies.record
    WHERE fates.removed_by = 'exact' AND fates.similarity = 1
)

SELECT
    chosen.*,
    exact.rank
FROM chosen
INNER JOIN exact_groups AS exact ON chosen.record = exact.record;
