CREATE TABLE run_report AS
WITH counts AS (
    SELECT
        inputs.source_code,
        count(*) FILTER (fates.removed_by = 'exact') AS exact_removed,
        count(*) FILTER (fates.removed_by = 'near') AS near_dup_removed,
        count(*) FILTER (fates.removed_by = 'containment') AS containment_removed,
        count(*) FILTER (fates.removed_by = 'semantic') AS semantic_removed,
        count(*) FILTER (fates.removed_by = 'earlier_snapshot') AS earlier_snapshot_removed,
        count(*) FILTER (fates.removed_by = 'decontam') AS decontam_removed,
        count(*) FILTER (fates.kept) AS output_records,
        round(count(*) FILTER (fates.removed_by <> 'decontam') / count(*), 4) AS duplicate_rate
    FROM fates
    INNER JOIN snapshot_inputs AS inputs ON fates.record = inputs.record
    GROUP BY inputs.source_code
)

SELECT
    sources.source,
    sources.records::BIGINT AS input_records,
    counts.exact_removed,
    counts.near_dup_removed,
    counts.containment_removed,
    counts.semantic_removed,
    counts.earlier_snapshot_removed,
    counts.decontam_removed,
    counts.output_records,
    counts.duplicate_rate
FROM sources
INNER JOIN counts ON sources.source_code = counts.source_code
ORDER BY sources.source_code;

SELECT * FROM run_report;
