CREATE OR REPLACE TEMP TABLE removed_pairs AS
SELECT
    claimed.record,
    own.first_copy,
    claimed.canonical,
    claimed.earlier_snapshot,
    claimed.earlier_id,
    coalesce(claimed.similarity, -1) AS similarity,
    coalesce(claimed.relationship = 'same_text', FALSE) AS same_text,
    if(claimed.relationship IN ('contained', 'paraphrase'), claimed.relationship, 'copy') AS kind,
    own.is_protected,
    claimed.earlier_id IS NOT NULL OR coalesce(
        named.kept AND NOT theirs.is_evaluation
        AND (own.scope = theirs.scope OR claimed.relationship = 'contained'), FALSE
    ) AS is_named
FROM claimed
INNER JOIN exact_groups AS own ON claimed.record = own.record
LEFT JOIN claimed AS named ON claimed.canonical = named.record
LEFT JOIN exact_groups AS theirs ON claimed.canonical = theirs.record
WHERE NOT claimed.kept AND claimed.removed_by IS DISTINCT FROM 'decontam';

SELECT
    count(*) FILTER (NOT removed_pairs.is_named) AS orphans,
    count(*) FILTER (removed_pairs.is_protected) AS protected,
    (
        SELECT count(*) FROM written
        ANTI JOIN written_leaks ON written.id = written_leaks.train_id AND written_leaks.is_leak
        WHERE written.removed_by = 'decontam'
    ) AS unexplained
FROM removed_pairs;
