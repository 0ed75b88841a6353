SELECT record
FROM exact_groups
WHERE record = first_copy AND NOT is_evaluation AND NOT is_empty
ORDER BY rank;
