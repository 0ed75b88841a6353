WITH chosen AS (
    SELECT unnest(min_by(fates.record, (fates.similarity, exact.rank), $per_kind)) AS record
    FROM fates
    INNER JOIN exact_groups AS exact ON fates.record = exact.record
    WHERE NOT fates.kept
    GROUP BY fates.removed_by
)

SELECT
    fates.record,
    fates.canonical,
    own.id,
    fates.removed_by,
    fates.similarity,
    coalesce(fates.earlier_id, theirs.id) AS canonical_id,
    fates.canonical_snapshot
FROM fates
SEMI JOIN chosen ON fates.record = chosen.record
INNER JOIN snapshot_inputs AS own ON fates.record = own.record
LEFT JOIN snapshot_inputs AS theirs ON fates.canonical = theirs.record
ORDER BY fates.removed_by, fates.similarity, own.id_rank;
