"""What the Dagster UI shows of a stage: counts, time and a preview."""

from typing import Any

from dagster import MetadataValue, TableColumn, TableRecord, TableSchema

from dedup_assets.run import Run

_PREVIEW_ROWS = 5
_CELL_CHARACTERS = 80


def stage_metadata(run: Run, name: str) -> dict[str, Any]:
    """Describe a built stage."""
    built = run.stages[name]
    counts = {key: value for key, value in built.facts.items() if type(value) is int}
    rows, head = run.db.preview(name, _PREVIEW_ROWS)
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


def _cell(value: object) -> str | int | float | bool | None:
    if value is None or isinstance(value, int | float):
        return value
    return (value.hex() if isinstance(value, bytes) else str(value))[:_CELL_CHARACTERS]
