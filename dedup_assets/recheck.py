"""`dedup check`: the checks again, on a published result, with the stored records normalised afresh."""

import tempfile
from pathlib import Path

import duckdb

from dedup_assets.checks import suite_process
from dedup_assets.checks.evidence import Verdict
from dedup_assets.errors import DedupError
from dedup_assets.job import Delivery, Job, outdated_by, published_snapshots, settings_of
from dedup_assets.pipeline import CHECKS, CHECKS_READ, INPUTS
from dedup_assets.run import Observer, Run
from dedup_assets.store.output import Output
from dedup_assets.store.published import SOURCE_TABLES, Published
from dedup_assets.store.stage_files import Built

_FILES_SHOWN = 3


def recheck(path: Path, observer: Observer | None = None) -> dict[str, Verdict]:
    """Return every verdict on `DIR/SNAPSHOT`. Nothing under DIR is written."""
    result = Published.open(path)
    manifest, damaged = result.manifest, result.damaged_files(thorough=True)
    in_place = result.folder.parents[1].name == ".results" if len(result.folder.parents) > 2 else False
    others = published_snapshots(Output(result.folder.parents[2])) if in_place else {}
    others.pop(manifest.snapshot, None)
    changed = outdated_by(result, others)
    verdicts = {
        "files_are_intact": Verdict(
            not damaged,
            f"{len(damaged):,} files are missing, changed or added: {', '.join(damaged[:_FILES_SHOWN])}"
            if damaged
            else f"{len(manifest.files):,} files",
        ),
        "snapshot_is_current": Verdict(
            not changed,
            f"it is stale, since {', '.join(changed)} changed. Rerun it with dedup backfill"
            if changed
            else "no snapshot that it depends on has changed",
        ),
    }
    if any(name.startswith(SOURCE_TABLES) for name in damaged):
        return verdicts | dict.fromkeys(CHECKS, Verdict(False, "it cannot be recomputed from damaged records"))

    suite_process.start()
    with tempfile.TemporaryDirectory(prefix="dedup-check-") as scratch:
        job = Job(
            Output(Path(scratch)), manifest.snapshot, settings_of(result), Delivery(manifest.inputs), {}, result, others
        )
        with Run.open(job, observer) as run:
            run.adopt(INPUTS, Built.open(result.folder / "records"))
            run.adopt("evaluation_items", Built.open(result.folder / "evaluation"))
            run.build(*CHECKS_READ)
            return verdicts | {name: _judge(run, name, result.folder) for name in CHECKS}


def _judge(run: Run, name: str, folder: Path) -> Verdict:
    try:
        return run.judge(name, folder)
    except (DedupError, duckdb.Error, KeyError, TypeError, AttributeError) as error:
        # Files that were changed by hand can lack any key or column.
        return Verdict(False, f"the published files cannot be read as they should be ({str(error).splitlines()[0]})")
