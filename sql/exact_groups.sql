CREATE TABLE exact_groups AS
SELECT
    judged.*,
    if(judged.is_protected, judged.record, coalesce(copies.first_copy, judged.record))::UINTEGER AS first_copy
FROM judged
LEFT JOIN copies ON judged.record = copies.record
ORDER BY judged.record;

DROP TABLE judged;

SELECT
    count(*) FILTER (record <> first_copy) AS exact_copies,
    count(*) FILTER (is_evaluation) AS evaluation_records,
    count(*) FILTER (is_protected) AS protected_records,
    count(*) FILTER (is_empty AND record IN (SELECT file_hashes.record FROM file_hashes)) AS files_without_text,
    count(DISTINCT scope) AS scopes
FROM exact_groups;
