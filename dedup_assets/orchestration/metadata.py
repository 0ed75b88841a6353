"""What the Dagster UI shows of a stage: counts, time and a preview."""

from typing import Any

import pyarrow as pa
from dagster import MetadataValue, TableColumn, TableRecord, TableSchema

from dedup_assets.engine.execution import Execution

_PREVIEW_ROWS = 5
CELL_CHARACTERS = 80


def stage_metadata(run: Execution, name: str) -> dict[str, Any]:
    """Describe a built stage."""
    built = run.stages[name]
    counts = {key: value for key, value in built.facts.items() if type(value) is int}
    rows, head = run.db.preview(name, _PREVIEW_ROWS)
    head = _with_ids(run, head)
    if not run.plan.settings.report.text and "passage" in head.column_names:
        head = head.drop_columns("passage")
    # A table, not Markdown: users' ids and names then stay text.
    records = [TableRecord({column: _cell(value) for column, value in row.items()}) for row in head.to_pylist()]
    schema = TableSchema([TableColumn(field.name, str(field.type)) for field in head.schema])
    return {
        **counts,
        "seconds": built.seconds,
        "reused": name not in run.made,
        "dagster/row_count": rows,
        "dagster/table_name": name,
        "preview": MetadataValue.table(records, schema),
    }


def _with_ids(run: Execution, head: pa.Table) -> pa.Table:
    """Show who the record numbers are."""
    for name in ("leader", "record"):
        if name in head.column_names and "id" not in head.column_names:
            column = run.step().ids.take(head[name]).cast(pa.string())
            head = head.add_column(0, "id" if name == "record" else f"{name}_id", column)
    return head


def _cell(value: object) -> str | int | float | bool | None:
    if value is None or isinstance(value, int | float):
        return value
    return (value.hex() if isinstance(value, bytes) else str(value))[:CELL_CHARACTERS]
