SELECT
    inputs.id,
    splits.split,
    fates.kept,
    leaders.id AS group_id,
    splits.moved
FROM splits
INNER JOIN snapshot_inputs AS inputs ON splits.record = inputs.record
INNER JOIN snapshot_inputs AS leaders ON splits.group_leader = leaders.record
INNER JOIN fates ON splits.record = fates.record
ORDER BY splits.record;
