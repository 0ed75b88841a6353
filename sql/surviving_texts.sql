SELECT exact.record
FROM exact_groups AS exact
INNER JOIN survivors ON exact.record = survivors.record
WHERE survivors.removed_by IS NULL AND NOT exact.is_evaluation
ORDER BY exact.rank;
