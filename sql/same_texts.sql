CREATE TABLE file_hashes AS
SELECT
    documents.record::UINTEGER AS record,
    unhex(documents.file_sha256) AS sha256,
    inputs.row
FROM documents
INNER JOIN snapshot_inputs AS inputs ON documents.record = inputs.record;

-- Evaluation records are each a group of their own. So are records without text, unless their files are the same.
CREATE OR REPLACE TEMP TABLE judged AS
SELECT
    ranked.*,
    texts.characters = 0 AS is_empty,
    coalesce(list_contains($eval_splits, inputs.split), FALSE) AS is_evaluation
FROM ranked
POSITIONAL JOIN normalized_text AS texts
POSITIONAL JOIN snapshot_inputs AS inputs;

WITH groupable AS (
    SELECT
        judged.record,
        judged.rank,
        judged.scope,
        texts.sha256
    FROM judged
    POSITIONAL JOIN normalized_text AS texts
    WHERE NOT judged.is_evaluation AND NOT judged.is_empty
    UNION ALL
    SELECT
        judged.record,
        judged.rank,
        judged.scope,
        file_hashes.sha256 || encode(file_hashes.row::VARCHAR) AS sha256
    FROM judged
    INNER JOIN file_hashes ON judged.record = file_hashes.record
    WHERE NOT judged.is_evaluation AND judged.is_empty
),

firsts AS (
    SELECT
        scope,
        sha256,
        arg_min(record, rank) AS first_copy
    FROM groupable
    GROUP BY scope, sha256
    HAVING count(*) > 1
)

SELECT
    groupable.record,
    firsts.first_copy
FROM groupable
INNER JOIN firsts ON groupable.scope = firsts.scope AND groupable.sha256 = firsts.sha256;
