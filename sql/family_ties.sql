-- Each leader's one tie to an earlier cluster: a copy in another scope, or else a forerunner that was flagged.
WITH ties AS (
    SELECT
        record,
        other,
        0 AS preference
    FROM scope_links
    WHERE NOT refused
    UNION ALL
    SELECT
        record,
        other,
        1 AS preference
    FROM near_links
    WHERE NOT refused
)

SELECT
    ties.record AS leader,
    arg_min(coalesce(theirs.leader, ties.other), ties.preference) AS other
FROM ties
ANTI JOIN placements AS own ON ties.record = own.record
LEFT JOIN placements AS theirs ON ties.other = theirs.record
WHERE coalesce(theirs.relationship, 'near_copy') = 'near_copy'
GROUP BY ties.record;
