"""A published result, opened as a run in a scratch folder, so that stages can be built on its records."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dedup_assets.engine.execution import Execution, Observer
from dedup_assets.engine.pipeline import INPUTS
from dedup_assets.engine.plan import InputSet, Models, Plan, published_snapshots, settings_of
from dedup_assets.store.output import Output
from dedup_assets.store.published import Published
from dedup_assets.store.stage_files import StageOutput


def other_snapshots(result: Published) -> dict[str, Published]:
    """Open the results that lie beside one."""
    others = published_snapshots(result.output) if result.output else {}
    return {name: other for name, other in others.items() if name != result.manifest.snapshot}


@contextmanager
def reopened(result: Published, observer: Observer | None = None, models: Models | None = None) -> Iterator[Execution]:
    """Start a run with the stored records and evaluation items. Nothing of the result is written."""
    manifest, settings = result.manifest, settings_of(result)
    with tempfile.TemporaryDirectory(prefix="dedup-") as scratch:
        output, others = Output(Path(scratch)), other_snapshots(result)
        plan = Plan(
            output,
            manifest.snapshot,
            settings,
            InputSet(manifest.inputs),
            {},
            result,
            others,
            models=models or {},
            pins=manifest.pins,
        )
        with Execution.open(plan, observer) as run:
            run.adopt(INPUTS, StageOutput.open(result.folder / "records"))
            run.adopt("evaluation_items", StageOutput.open(result.folder / "evaluation"))
            yield run
