WITH decided AS (
    SELECT
        inputs.source_code,
        survivors.record,
        survivors.removed_by
    FROM survivors
    POSITIONAL JOIN snapshot_inputs AS inputs
)

SELECT
    decided.source_code,
    if(removed_leaks.record IS NULL, decided.removed_by, 'decontam') AS removed_by,
    count(*) AS records
FROM decided
LEFT JOIN removed_leaks ON decided.record = removed_leaks.record
GROUP BY ALL;
