-- A record that shares its cluster with other kept ones was chosen to stay, so containment does not take it.
WITH shared AS (
    SELECT unnest([record, leader]) AS record FROM verified_clusters
    WHERE NOT removes
)

SELECT
    exact.record,
    exact.record NOT IN (SELECT shared.record FROM shared) AS stands_alone
FROM exact_groups AS exact
LEFT JOIN verified_clusters AS near ON exact.record = near.record
LEFT JOIN snapshot_links AS history ON exact.record = history.record
WHERE
    exact.record = exact.first_copy AND NOT exact.is_evaluation AND NOT exact.is_empty
    AND history.removes IS NOT TRUE AND near.removes IS NOT TRUE
ORDER BY exact.rank;
