CREATE TABLE survivors AS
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

DROP TABLE placed;

SELECT
    count(*) FILTER (removed_by IS NULL) AS survivors,
    count(removed_by) AS duplicates
FROM survivors;
