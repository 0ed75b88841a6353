CREATE OR REPLACE TEMP TABLE removed_pairs AS
SELECT
    claimed.record,
    own.first_copy,
    claimed.canonical,
    claimed.earlier_snapshot,
    claimed.earlier_id,
    coalesce(claimed.similarity, -1) AS similarity,
    coalesce(claimed.relationship IN ('same_text', 'same_file'), FALSE) AS same_text,
    coalesce(own_file.sha256 = their_file.sha256, FALSE) AS same_file,
    coalesce(claimed.relationship = 'same_file', FALSE) AS claims_same_file,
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
LEFT JOIN file_hashes AS own_file ON claimed.record = own_file.record
LEFT JOIN file_hashes AS their_file ON claimed.canonical = their_file.record
WHERE NOT claimed.kept AND claimed.removed_by IS DISTINCT FROM 'decontam';

SELECT
    count(*) FILTER (NOT removed_pairs.is_named) AS orphans,
    count(*) FILTER (removed_pairs.is_protected) AS protected,
    count(*) FILTER (removed_pairs.claims_same_file AND NOT removed_pairs.same_file) AS other_files,
    (
        SELECT count(*) FROM written
        ANTI JOIN written_leaks ON written.id = written_leaks.train_id AND written_leaks.is_leak
        WHERE written.removed_by = 'decontam'
    ) AS unexplained
FROM removed_pairs;
