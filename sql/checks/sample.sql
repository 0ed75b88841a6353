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
