SELECT * EXCLUDE (record)
FROM fates
WHERE record >= $first AND record < $stop
ORDER BY record;
