SELECT exact.record
FROM exact_groups AS exact
ANTI JOIN placements AS near ON exact.record = near.record
LEFT JOIN snapshot_links AS history ON exact.record = history.record
WHERE
    exact.record = exact.first_copy AND NOT exact.is_evaluation AND NOT exact.is_empty
    AND history.removes IS NOT TRUE
ORDER BY exact.rank;
