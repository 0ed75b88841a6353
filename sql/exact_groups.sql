-- Evaluation records and records without text are each a group of their own.
CREATE TABLE exact_groups AS
WITH ranked AS (
    SELECT
        inputs.record,
        scopes.scope,
        texts.sha256,
        texts.characters = 0 AS is_empty,
        coalesce(list_contains($eval_splits, lower(trim(inputs.split))), FALSE) AS is_evaluation,
        (row_number() OVER (ORDER BY texts.characters DESC, inputs.id_rank ASC) - 1)::UINTEGER AS rank
    FROM snapshot_inputs AS inputs
    INNER JOIN normalized_text AS texts ON inputs.record = texts.record
    INNER JOIN source_scopes AS scopes ON inputs.source_code = scopes.source_code
),

firsts AS (
    SELECT
        scope,
        sha256,
        arg_min(record, rank) AS first_copy
    FROM ranked
    WHERE NOT is_evaluation AND NOT is_empty
    GROUP BY scope, sha256
    HAVING count(*) > 1
)

SELECT
    ranked.record,
    ranked.rank,
    ranked.scope,
    ranked.is_evaluation,
    ranked.is_empty,
    if(ranked.is_evaluation, ranked.record, coalesce(firsts.first_copy, ranked.record)) AS first_copy
FROM ranked
LEFT JOIN firsts ON ranked.scope = firsts.scope AND ranked.sha256 = firsts.sha256
ORDER BY ranked.record;

SELECT
    count(*) FILTER (record <> first_copy) AS exact_copies,
    count(*) FILTER (is_evaluation) AS evaluation_records,
    count(DISTINCT scope) AS scopes
FROM exact_groups;
