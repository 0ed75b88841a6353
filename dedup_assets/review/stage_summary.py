"""What the Dagster UI shows of a stage: counts, time and a preview."""

import pyarrow as pa

from dedup_assets.corpus import Inputs
from dedup_assets.engine.context import StageContext
from dedup_assets.store.run_record import Cell, StageSummary

CELL_CHARACTERS = 80
_PREVIEW_ROWS = 5


def summarize_stage(context: StageContext, name: str) -> StageSummary:
    """Describe a built stage. Record numbers get their ids beside them."""
    output = context.ancestors[name]
    rows, head = context.db.preview(name, _PREVIEW_ROWS)
    for column, named in ("leader", "leader_id"), ("record", "id"):
        if column in head.column_names and "id" not in head.column_names:
            head = head.add_column(0, named, context.read(Inputs).ids.take(head[column]).cast(pa.string()))
    if not context.settings.report.text and "passage" in head.column_names:
        head = head.drop_columns("passage")
    return StageSummary(
        counts={key: value for key, value in output.facts.items() if type(value) is int},
        seconds=output.seconds,
        reused=output.reused,
        rows=rows,
        column_types={field.name: str(field.type) for field in head.schema},
        preview=[{column: _cell(value) for column, value in row.items()} for row in head.to_pylist()],
    )


def _cell(value: object) -> Cell:
    if value is None or isinstance(value, int | float):
        return value
    return (value.hex() if isinstance(value, bytes) else str(value))[:CELL_CHARACTERS]
