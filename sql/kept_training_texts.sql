SELECT exact.record
FROM exact_groups AS exact
SEMI JOIN decontaminated_set AS kept ON exact.record = kept.record
WHERE NOT exact.is_evaluation
ORDER BY exact.rank;
