SELECT
    record,
    id
FROM snapshot_inputs
WHERE record IN $records;
