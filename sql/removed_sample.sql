SELECT
    record,
    canonical,
    removed_by,
    similarity,
    earlier_id,
    canonical_snapshot
FROM removals
QUALIFY row_number() OVER (PARTITION BY removed_by ORDER BY similarity, rank) <= $per_kind
ORDER BY removed_by, similarity, rank;
