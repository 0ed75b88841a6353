SELECT
    count(*) FILTER (crosses IS NULL) AS within_scopes,
    count(*) FILTER (crosses = 'scope') AS across_scopes,
    count(*) FILTER (crosses = 'snapshot') AS across_snapshots
FROM kept_links;
