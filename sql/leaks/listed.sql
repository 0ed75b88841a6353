-- A copy of a whole item is never cut, and neither is a record that the cuts would leave empty.
CREATE OR REPLACE TEMP TABLE listed AS
SELECT
    findings.*,
    items.eval_set,
    exact.rank,
    findings.acts AND NOT (
        $cutting AND findings.strength > 1 AND findings.record IN (SELECT leak_cuts.record FROM leak_cuts)
    ) AS removes
FROM findings
INNER JOIN items ON findings.item = items.item
INNER JOIN exact_groups AS exact ON findings.record = exact.record
QUALIFY
    row_number() OVER (
        PARTITION BY findings.record, findings.item
        ORDER BY findings.is_leak DESC, findings.strength ASC, findings.score DESC, findings.field ASC
    ) = 1;

SELECT DISTINCT
    field,
    start_unit,
    end_unit
FROM listed
WHERE start_unit IS NOT NULL;
