SET VARIABLE decision_files = $files;

CREATE OR REPLACE TEMP VIEW written AS
SELECT * FROM read_parquet(getvariable('decision_files'), hive_partitioning = FALSE);
