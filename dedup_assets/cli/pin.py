"""dedup pin"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dedup_assets.cli.options import SnapshotPath
from dedup_assets.cli.terminal import say
from dedup_assets.errors import DedupError


def pin(
    snapshot: SnapshotPath,
    files: Annotated[list[Path] | None, Argument(metavar="[PAIRS.csv]...", help="Pins the pairs marked no.")] = None,
    ids: Annotated[list[str] | None, Option("--id", metavar="ID", help="A record. Can be repeated.")] = None,
    undo: Annotated[bool, Option("--undo", help="Take these pins away. With none named, all of them.")] = False,
) -> None:
    """Keep records that are not duplicates, in this and every later run of the snapshot."""
    import numpy as np

    from dedup_assets.cli.execute import execute
    from dedup_assets.engine.plan import plan_from_store
    from dedup_assets.review.result_view import ResultView
    from dedup_assets.store.published import Published
    from dedup_assets.store.sheets import read_sheet
    from dedup_assets.store.verdicts import pin_key

    rows = [row for path in files or [] for row in read_sheet(path, ["left_id", "right_id", "duplicate"])]
    names = [
        *(ids or []),
        *(row[key] for row in rows if row.answer("duplicate") is False for key in ("left_id", "right_id")),
    ]
    if not names and (files or not undo):
        raise DedupError('There is nothing to pin. Give --id ID, or a file with pairs that have no under "duplicate".')
    output = Published.open(snapshot).require_output()
    with output.locked():
        result = ResultView.open(snapshot)
        name, records = (
            result.report["snapshot"],
            np.array([each["record"] for each in result.decisions(*names)], np.int64),
        )
        keys = set(map(pin_key, names, result.collection.short_digests(records).tolist()))
        before = set(output.verdicts.pins(name))
        output.verdicts.set_pins(name, after := (before - keys if names else set()) if undo else before | keys)
        say(f"Pinned records: {len(after):,}.")
        execute(plan_from_store(output, name))
