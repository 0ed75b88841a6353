SELECT
    leaks.eval_set,
    leaks.eval_id,
    leaks.eval_snapshot,
    own.id AS train_id,
    leaks.layer,
    leaks.score,
    CASE leaks.layer
        WHEN 'exact' THEN 'the same normalised text as the item'
        WHEN 'near' THEN printf('Jaccard similarity %.3f to the item', leaks.score)
        ELSE printf('in one cluster with %s, which has similarity %.3f to the item', witness.id, leaks.score)
    END AS evidence,
    NULL::VARCHAR AS judge,
    TRUE AS is_leak
FROM leaks
INNER JOIN snapshot_inputs AS own ON leaks.record = own.record
LEFT JOIN snapshot_inputs AS witness ON leaks.through_record = witness.record
ORDER BY leaks.record, leaks.eval_set;
