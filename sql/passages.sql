CREATE OR REPLACE TEMP VIEW kept_passages AS
SELECT marks.*
FROM repeated_passages AS marks
SEMI JOIN decontaminated_set AS kept ON marks.record = kept.record;

SELECT
    inputs.id,
    marks.start_character::BIGINT AS "start", -- noqa: RF04,RF06
    marks.end_character::BIGINT AS "end", -- noqa: RF04,RF06
    printf('%016x', marks.passage_key) AS passage_id
FROM kept_passages AS marks
INNER JOIN snapshot_inputs AS inputs ON marks.record = inputs.record
ORDER BY marks.record, marks.start_character;
