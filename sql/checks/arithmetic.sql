WITH copies AS (
    SELECT
        canonical,
        count(*) AS records
    FROM claimed
    WHERE NOT kept
    GROUP BY canonical
),

decided AS (
    SELECT [count(*), coalesce(sum(hash(cluster_id, copy_count)), 0)] AS digest FROM written
    WHERE kept
),

delivered AS (
    SELECT [count(*), coalesce(sum(hash(cluster_id, copy_count)), 0)] AS digest FROM kept_rows
)

SELECT
    count(*) FILTER (NOT claimed.in_place) AS unmatched,
    count(*) FILTER (claimed.kept IS DISTINCT FROM (claimed.removed_by IS NULL)) AS undecided,
    count(*) FILTER (
        claimed.copy_count IS DISTINCT FROM if(claimed.kept, 1 + coalesce(copies.records, 0), 0)
    ) AS miscounted,
    count(*) FILTER (claimed.copy_count > 1) AS kept_with_copy_count,
    (SELECT decided.digest FROM decided) <> (SELECT delivered.digest FROM delivered) AS kept_differs
FROM claimed
LEFT JOIN copies ON claimed.record = copies.canonical;
