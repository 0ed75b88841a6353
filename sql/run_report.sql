CREATE TABLE run_report AS
WITH decided AS (
    SELECT
        inputs.source_code,
        survivors.record,
        survivors.removed_by
    FROM survivors
    POSITIONAL JOIN snapshot_inputs AS inputs
),

tallies AS (
    SELECT
        decided.source_code,
        if(removed_leaks.record IS NULL, decided.removed_by, 'decontam') AS fate,
        count(*) AS records
    FROM decided
    LEFT JOIN removed_leaks ON decided.record = removed_leaks.record
    GROUP BY ALL
),

counts AS (
    SELECT
        source_code,
        sum(if(fate = 'exact', records, 0))::BIGINT AS exact_removed,
        sum(if(fate = 'near', records, 0))::BIGINT AS near_dup_removed,
        sum(if(fate = 'containment', records, 0))::BIGINT AS containment_removed,
        sum(if(fate = 'semantic', records, 0))::BIGINT AS semantic_removed,
        sum(if(fate = 'earlier_snapshot', records, 0))::BIGINT AS earlier_snapshot_removed,
        sum(if(fate = 'decontam', records, 0))::BIGINT AS decontam_removed,
        sum(if(fate IS NULL, records, 0))::BIGINT AS output_records,
        round(sum(if(fate <> 'decontam', records, 0)) / sum(records), 4) AS duplicate_rate
    FROM tallies
    GROUP BY source_code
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
