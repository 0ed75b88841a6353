SET VARIABLE decision_files = $files;

CREATE OR REPLACE TEMP VIEW written AS
SELECT * FROM read_parquet(getvariable('decision_files'), hive_partitioning = FALSE);

-- Decisions are written in the order of the records, so each is compared with the record in its place.
CREATE OR REPLACE TEMP TABLE claimed AS
WITH paired AS (
    SELECT
        inputs.record,
        inputs.source_code,
        written.kept,
        written.removed_by,
        written.relationship,
        written.similarity,
        written.copy_count,
        coalesce(inputs.id = written.id, FALSE)
        AND coalesce(inputs.source, '') = coalesce(written.source, '') AS in_place,
        nullif(written.canonical_snapshot, $snapshot) AS earlier_snapshot,
        if(written.kept, NULL, written.canonical_id) AS canonical_id
    FROM snapshot_inputs AS inputs
    POSITIONAL JOIN written
)

SELECT
    paired.* EXCLUDE (canonical_id), -- noqa: RF02
    if(paired.earlier_snapshot IS NULL, named.record, NULL) AS canonical,
    if(paired.earlier_snapshot IS NULL, NULL, paired.canonical_id) AS earlier_id
FROM paired
LEFT JOIN snapshot_inputs AS named ON paired.canonical_id = named.id;
