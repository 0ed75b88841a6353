SELECT
    exact.record,
    inputs.source_code,
    fates.kept AND NOT exact.is_evaluation AS survives
FROM exact_groups AS exact
INNER JOIN snapshot_inputs AS inputs ON exact.record = inputs.record
INNER JOIN fates ON exact.record = fates.record
WHERE exact.record = exact.first_copy AND NOT exact.is_empty
ORDER BY fates.kept DESC, exact.rank ASC;
