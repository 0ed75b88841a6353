-- Of each kind, the least similar removals and those that lose the most text. Near copies can lie on the edge too.
WITH removed AS (
    SELECT
        fates.record,
        fates.canonical AS other,
        fates.earlier_id,
        fates.canonical_snapshot,
        fates.relationship,
        fates.similarity,
        exact.rank,
        (1 - fates.similarity) * texts.tokens AS lost,
        fates.removed_by = 'near' AND inputs.source_code IN (SELECT usual_sources.source_code FROM usual_sources)
            AS usual
    FROM fates
    INNER JOIN exact_groups AS exact ON fates.record = exact.record
    INNER JOIN normalized_text AS texts ON fates.record = texts.record
    INNER JOIN snapshot_inputs AS inputs ON fates.record = inputs.record
    WHERE
        fates.removed_by <> 'decontam'
        AND (fates.removed_by <> 'exact' OR fates.relationship IN ('same_text', 'same_file'))
),

-- One member for each kept record, or a single large cluster would fill the page.
varied AS (
    SELECT * FROM removed
    QUALIFY row_number() OVER (PARTITION BY other, earlier_id, relationship ORDER BY similarity, rank) = 1
)

SELECT
    *,
    usual AND row_number() OVER (PARTITION BY usual ORDER BY similarity, rank) <= $each AS on_edge
FROM varied
QUALIFY
    on_edge
    OR row_number() OVER (PARTITION BY relationship ORDER BY similarity, rank) <= if(similarity < 1, $each, 3)
    OR (lost > 0 AND row_number() OVER (ORDER BY lost DESC, rank ASC) <= $each)
ORDER BY rank;
