-- A scope can pool several sources or hold part of one, and boilerplate is counted in each source by itself.
SELECT arg_min(exact.record, exact.rank) AS record
FROM exact_groups AS exact
INNER JOIN snapshot_inputs AS inputs ON exact.record = inputs.record
WHERE NOT exact.is_evaluation AND NOT exact.is_empty
GROUP BY exact.first_copy, inputs.source_code
ORDER BY record;
