"""output_meets_expectations"""

from dedup_assets.checks import suite_process
from dedup_assets.checks.evidence import CheckResult, Evidence
from dedup_assets.stages.outputs import kept_schema
from dedup_assets.store.records import open_parquet, reading

SAMPLE_ROWS = 5000


def output_meets_expectations(evidence: Evidence) -> CheckResult:
    """The tables pass a Great Expectations suite: totals over all rows, and a sample of the rows themselves."""
    step, claims = evidence.step, evidence.claims
    evidence.show_decisions()
    expected, parts = kept_schema(step.records.schema), []
    for path in sorted((evidence.folder / "kept").glob("*.parquet")):
        with reading(str(path)), open_parquet(path) as file:
            parts.append((file.metadata.num_rows, file.schema_arrow.equals(expected)))
    totals = {
        "decided_kept": claims.tally.decided_kept,
        "repeated_ids": claims.tally.repeated_ids,
        "rows_with_missing_values": claims.tally.incomplete,
        "lowest_similarity": claims.similarities[0],
        "highest_similarity": claims.similarities[1],
        "kept_rows": sum(rows for rows, _ in parts),
        "kept_files": len(parts),
        "kept_files_with_other_columns": sum(not alike for _, alike in parts),
    }
    sample = step.db.run("checks/sample", each=SAMPLE_ROWS // 2)
    total, failures = suite_process.validate(
        {"totals": {name: [value] for name, value in totals.items()}, "sample": sample.to_pydict()}
    )
    return CheckResult.of(dict.fromkeys(failures, True), f"{total} expectations are met")
