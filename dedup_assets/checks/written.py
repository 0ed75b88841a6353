"""The outputs under test, which lie in the context's folder."""

import glob
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from dedup_assets.engine.context import StageContext
from dedup_assets.errors import DedupError
from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.store.database import numbers
from dedup_assets.store.files import read_json
from dedup_assets.store.published import STOCK_FAMILIES
from dedup_assets.store.records import open_parquet, part_files, read_table, reading, table_parts


def written_report(context: StageContext) -> dict[str, Any]:
    """Return the report."""
    report = read_json(context.folder / "report.json")
    if not isinstance(report, dict):
        raise DedupError("report.json is missing or is not a JSON object")
    return report


def names_differences(context: StageContext) -> bool:
    """Tell whether the decisions have `differences`. Those of format 1 do not."""
    return "differences" in written_report(context)


def written_kept(context: StageContext) -> Flags:
    """Flag the records whose decision says that they are kept."""
    return np.asarray(read_table(context.folder / "decisions", ["kept"])[0].fill_null(False))


def written_families(context: StageContext) -> Numbers:
    """Return each record's family, as stock phrases are counted. The decisions must be shown."""
    families = numbers(context.db.run("checks/families")["family"]).copy()
    if (path := context.folder / STOCK_FAMILIES).exists():
        records, own = np.load(path).T
        families[records] = own
    return families


def show_decisions(context: StageContext) -> None:
    """Let SQL read the decisions as `written`. Each is taken for that of the `record` in its place."""
    paths = part_files(context.folder / "decisions")
    firsts = [0]
    for path in paths:
        with reading(str(path)), open_parquet(path) as file:
            firsts.append(firsts[-1] + file.metadata.num_rows)
    context.db.run("checks/written", files=[glob.escape(str(path)) for path in paths], firsts=firsts)


def show_table(context: StageContext, name: str, columns: list[str]) -> None:
    """Let SQL read, once, some columns of another table as `written_NAME`. Users' own columns can be of any type."""
    parts = table_parts(context.folder / name, columns)
    first = next(parts)
    batches = (batch for part in chain([first], parts) for batch in part.to_batches())
    context.db.register(f"written_{name}", chain([pa.RecordBatch.from_pylist([], first.schema)], batches))
