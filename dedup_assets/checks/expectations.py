"""output_meets_expectations"""

from dedup_assets.checks.written import names_differences, show_decisions
from dedup_assets.corpus import Inputs
from dedup_assets.engine.context import StageContext
from dedup_assets.review.output_tables import ADDED_COLUMNS, kept_schema
from dedup_assets.rules.removals import RELATIONSHIPS, REMOVALS
from dedup_assets.runtime import suite_process
from dedup_assets.store.records import open_parquet, part_files, reading, table_parts
from dedup_assets.store.run_record import CheckResult

SAMPLE_ROWS = 2500  # of each table


def output_meets_expectations(context: StageContext) -> CheckResult:
    """The tables pass a Great Expectations suite: their first rows, and totals over all of them."""
    show_decisions(context)
    expected = kept_schema(context.read(Inputs).records.schema)
    totals = context.db.row("checks/totals") | {"kept_rows": 0, "kept_files_with_other_columns": 0}
    for path in part_files(context.folder / "kept"):
        with reading(str(path)), open_parquet(path) as file:
            totals["kept_rows"] += file.metadata.num_rows
            totals["kept_files_with_other_columns"] += not file.schema_arrow.equals(expected)
    samples = {
        "kept decisions": context.db.run("checks/sample", kept=True, each=SAMPLE_ROWS),
        "removed decisions": context.db.run("checks/sample", kept=False, each=SAMPLE_ROWS),
        "kept": next(table_parts(context.folder / "kept", ADDED_COLUMNS.names)),
        "links": next(table_parts(context.folder / "links")),
        "leaks": next(table_parts(context.folder / "leaks", ["eval_set", "eval_id", "train_id", "score"])),
    }
    tables = {name: table[:SAMPLE_ROWS].to_pydict() for name, table in samples.items()}
    tables["totals"] = {name: [value] for name, value in totals.items()}
    allowed = {"removed_by": [removal.name for removal in REMOVALS], "relationship": list(RELATIONSHIPS)}
    allowed["added_columns"] = ["differences"] if names_differences(context) else []
    total, failures = suite_process.validate({"tables": tables, "allowed": allowed})
    return CheckResult.of(dict.fromkeys(failures, True), f"{total} expectations are met")
