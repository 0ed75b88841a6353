"""`dedup check`: the checks again, on a published result, with the stored records normalised afresh."""

from pathlib import Path

import duckdb

from dedup_assets.engine.execution import SILENT, Execution, Observer
from dedup_assets.engine.pipeline import CHECK_PARENTS
from dedup_assets.engine.plan import other_snapshots, outdated_by
from dedup_assets.errors import DedupError
from dedup_assets.runtime import suite_process
from dedup_assets.stages import PIPELINE
from dedup_assets.store.published import SOURCE_TABLES, Published
from dedup_assets.store.run_record import CheckResult

_FILES_SHOWN = 3


def recheck(path: Path, observer: Observer = SILENT) -> dict[str, CheckResult]:
    """Return every check's result on `DIR/SNAPSHOT`. Nothing under DIR is written."""
    result = Published.open(path)
    damaged = result.damaged_files(thorough=True)
    changed = outdated_by(result, other_snapshots(result))
    damage = {
        f"{len(damaged):,} files are missing, changed or added: {', '.join(damaged[:_FILES_SHOWN])}": bool(damaged)
    }
    staleness = {
        f"it is stale, since {', '.join(changed)} changed. Rerun it with dedup backfill": bool(changed),
        "it has records that are to be forgotten. Run dedup backfill": not damaged and result.holds_forgotten,
    }
    results = {
        "files_are_intact": CheckResult.of(damage, f"{len(result.manifest.files):,} files"),
        "snapshot_is_current": CheckResult.of(staleness, "no snapshot that it depends on has changed"),
    }
    if any(name.startswith(SOURCE_TABLES) for name in damaged):
        return results | dict.fromkeys(
            PIPELINE.checks, CheckResult(False, "it cannot be recomputed from damaged records")
        )
    suite_process.start()
    with Execution.reopen(PIPELINE, result, observer) as execution:
        execution.build(*CHECK_PARENTS)
        return results | {name: _checked(execution, name, result.folder) for name in PIPELINE.checks}


def _checked(execution: Execution, name: str, folder: Path) -> CheckResult:
    try:
        return execution.check_folder(name, folder)
    except (DedupError, duckdb.Error, KeyError, TypeError, AttributeError, IndexError) as error:
        # Files that were changed by hand can lack any key or column, or have more rows.
        cause = str(error).splitlines()[0]
        return CheckResult(False, f"the published files cannot be read as they should be ({cause})")
