SELECT
    source,
    removed_by,
    count(*) AS records
FROM written
GROUP BY source, removed_by;
