WITH counted AS (
    SELECT
        fates.leader,
        labels.label,
        count(*) AS records
    FROM fates
    INNER JOIN labels ON fates.record = labels.record
    SEMI JOIN cluster_sizes ON fates.leader = cluster_sizes.leader
    GROUP BY fates.leader, labels.label
)

SELECT
    counted.leader AS record,
    list({ 'value': counted.label, 'records': counted.records } ORDER BY counted.records DESC, counted.label ASC)[1:6]
        AS labels,
    count(*) OVER () AS clusters
FROM counted
INNER JOIN exact_groups AS exact ON counted.leader = exact.record
GROUP BY counted.leader, exact.rank
HAVING count(*) > 1
ORDER BY sum(counted.records) DESC, exact.rank ASC
LIMIT $shown;
