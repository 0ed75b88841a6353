-- A cluster goes whole. A member that is no copy of the item itself names the member that is.
CREATE TABLE leaks AS
WITH best AS (
    SELECT
        item_matches.*,
        survivors.leader
    FROM item_matches
    INNER JOIN survivors ON item_matches.record = survivors.record
    INNER JOIN exact_groups AS exact ON item_matches.record = exact.record
    QUALIFY
        row_number() OVER (
            PARTITION BY survivors.leader, item_matches.eval_set ORDER BY item_matches.score DESC, exact.rank ASC
        ) = 1
)

SELECT
    survivors.record,
    best.eval_set,
    coalesce(own.eval_id, best.eval_id) AS eval_id,
    if(own.record IS NULL, best.eval_snapshot, own.eval_snapshot) AS eval_snapshot,
    coalesce(own.layer, 'cluster') AS layer,
    coalesce(own.score, best.score) AS score,
    if(own.record IS NULL, best.record, NULL) AS through_record
FROM survivors
INNER JOIN best ON survivors.leader = best.leader
INNER JOIN exact_groups AS exact ON survivors.record = exact.record
LEFT JOIN item_matches AS own ON exact.first_copy = own.record AND best.eval_set = own.eval_set;

CREATE TABLE decontaminated_set AS
SELECT
    survivors.record,
    survivors.copy_count
FROM survivors
WHERE survivors.removed_by IS NULL AND NOT ($removing AND survivors.record IN (SELECT leaks.record FROM leaks));

CREATE TABLE removed_leaks AS
SELECT
    record,
    max(score) FILTER (through_record IS NULL) AS score
FROM leaks
WHERE $removing
GROUP BY record;

SELECT
    count(*) AS output_records,
    count(*) FILTER (decontaminated_set.copy_count > 1) AS kept_with_copy_count,
    coalesce(max(decontaminated_set.copy_count), 0) AS largest_copy_count,
    (SELECT count(DISTINCT leaks.record) FROM leaks) AS leaked_records
FROM decontaminated_set;
