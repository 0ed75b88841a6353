-- DuckDB keeps the order of the files, so these are the first rows of each kind.
-- noqa: disable=AM09
(
    SELECT * FROM written
    WHERE kept
    LIMIT $each
)
UNION ALL
(
    SELECT * FROM written
    WHERE NOT kept
    LIMIT $each
);
