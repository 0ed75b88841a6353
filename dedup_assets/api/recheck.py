"""`dedup check`: the checks again, on a published result, with the stored records normalised afresh."""

from pathlib import Path

import duckdb

from dedup_assets.checks import suite_process
from dedup_assets.checks.evidence import CheckResult
from dedup_assets.engine.execution import Execution, Observer
from dedup_assets.engine.pipeline import CHECKS, CHECKS_READ
from dedup_assets.engine.plan import outdated_by
from dedup_assets.engine.reopened import other_snapshots, reopened
from dedup_assets.errors import DedupError
from dedup_assets.store.published import SOURCE_TABLES, Published

_FILES_SHOWN = 3


def recheck(path: Path, observer: Observer | None = None) -> dict[str, CheckResult]:
    """Return every verdict on `DIR/SNAPSHOT`. Nothing under DIR is written."""
    result = Published.open(path)
    manifest, damaged = result.manifest, result.damaged_files(thorough=True)
    changed = outdated_by(result, other_snapshots(result))
    verdicts = {
        "files_are_intact": CheckResult(
            not damaged,
            f"{len(damaged):,} files are missing, changed or added: {', '.join(damaged[:_FILES_SHOWN])}"
            if damaged
            else f"{len(manifest.files):,} files",
        ),
        "snapshot_is_current": CheckResult(
            not changed,
            f"it is stale, since {', '.join(changed)} changed. Rerun it with dedup backfill"
            if changed
            else "no snapshot that it depends on has changed",
        ),
    }
    if not damaged and result.holds_forgotten:
        verdicts["snapshot_is_current"] = CheckResult(
            False, "it has records that are to be forgotten. Run dedup backfill"
        )
    if any(name.startswith(SOURCE_TABLES) for name in damaged):
        return verdicts | dict.fromkeys(CHECKS, CheckResult(False, "it cannot be recomputed from damaged records"))

    suite_process.start()
    with reopened(result, observer) as run:
        run.build(*CHECKS_READ)
        return verdicts | {name: _judge(run, name, result.folder) for name in CHECKS}


def _judge(run: Execution, name: str, folder: Path) -> CheckResult:
    try:
        return run.judge(name, folder)
    except (DedupError, duckdb.Error, KeyError, TypeError, AttributeError) as error:
        # Files that were changed by hand can lack any key or column.
        return CheckResult(
            False, f"the published files cannot be read as they should be ({str(error).splitlines()[0]})"
        )
