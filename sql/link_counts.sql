SELECT
    count(*) FILTER (crosses IS NULL AND relationship <> 'contained') AS within_scopes,
    count(*) FILTER (relationship = 'contained') AS contained,
    count(*) FILTER (crosses = 'scope') AS across_scopes,
    count(*) FILTER (crosses = 'snapshot') AS across_snapshots
FROM kept_links;
