SELECT * FROM removed_pairs
WHERE is_named;
