SELECT exact.first_copy AS record
FROM claimed
INNER JOIN exact_groups AS exact ON claimed.record = exact.record
WHERE claimed.kept AND NOT exact.is_evaluation AND NOT exact.is_empty
GROUP BY exact.first_copy
ORDER BY min(exact.rank);
