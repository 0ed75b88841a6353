"""report_arithmetic_closes"""

from dedup_assets.checks.evidence import Evidence, Verdict
from dedup_assets.stages.outputs import ADDED_COLUMNS
from dedup_assets.stages.run_report import REMOVED_KEYS
from dedup_assets.store.records import read_table


def report_arithmetic_closes(evidence: Evidence) -> Verdict:
    """Every input record has one decision, the kept rows are those decided, and the report counts them right."""
    db, report = evidence.step.db, evidence.report
    evidence.load_decisions()
    db.lend("kept_rows", read_table(evidence.folder / "kept", ADDED_COLUMNS.names))
    found = db.row("checks/arithmetic")
    db.withdraw("kept_rows")

    by_source: dict[str | None, dict[str, int]] = {}
    totals = dict.fromkeys(["input_records", *REMOVED_KEYS.values(), "output_records"], 0)
    for row in db.run("checks/fates_by_source").to_pylist():
        counts = by_source.setdefault(row["source"], {})
        for key in ("input_records", REMOVED_KEYS.get(row["removed_by"], "output_records")):
            counts[key] = counts.get(key, 0) + row["records"]
            totals[key] += row["records"]
    totals["kept_with_copy_count"] = found["kept_with_copy_count"]
    stated = {
        source.get("source"): {key: count for key, count in source.items() if key in totals and count}
        for source in report.get("sources", [])
    }
    removed = sum(count for key, count in report.items() if key.endswith("_removed"))
    return Verdict.of(
        {
            **{
                f"the report has {key} {report.get(key)}, the rows {count}": report.get(key) != count
                for key, count in totals.items()
            },
            "the report's removals do not lead from its input to its output": report["input_records"] - removed
            != report["output_records"],
            "the report's figures per source differ from the rows": stated != by_source,
            "input records without their own decision": found["unmatched"],
            "decisions that are both kept and removed, or neither": found["undecided"],
            "kept/ does not hold exactly the records that were decided kept": found["kept_differs"],
            "copy counts that differ from the number of records removed in their favour": found["miscounted"],
        },
        f"{totals['input_records']:,} in, {removed:,} removed, {totals['output_records']:,} out",
    )
