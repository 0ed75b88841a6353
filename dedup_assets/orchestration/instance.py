"""The Dagster instance in an output folder, and the runs in it that were killed."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dagster import DagsterInstance, DagsterRunStatus, RunsFilter
from filelock import FileLock, Timeout

from dedup_assets.store.output import Output
from dedup_assets.store.stage_files import drafted

_CONFIG = Path(__file__).with_name("dagster.yaml")
_STARTING_SECONDS = 300
_UNDER_WAY = [
    DagsterRunStatus.NOT_STARTED,
    DagsterRunStatus.STARTING,
    DagsterRunStatus.STARTED,
    DagsterRunStatus.CANCELING,
]
# Capturing output would take the terminal from the progress bars.
_NO_CAPTURE = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


def ensure_home(output: Output) -> Path:
    """Make the instance, whole or not at all. The caller holds the output folder's lock."""
    home = output.dagster_home
    if not home.exists():
        with drafted(home) as draft:
            shutil.copyfile(_CONFIG, draft / _CONFIG.name)
            with DagsterInstance.from_config(str(draft)) as instance:
                instance.get_runs_count()
    elif not (home / _CONFIG.name).exists():
        shutil.copyfile(_CONFIG, home / _CONFIG.name)
    return home


@contextmanager
def open_instance(output: Output) -> Iterator[DagsterInstance]:
    """Open the instance for runs in this process."""
    with DagsterInstance.local_temp(str(ensure_home(output)), overrides=_NO_CAPTURE) as instance:
        fail_killed_runs(instance, output)
        yield instance


@contextmanager
def alive(output: Output, run_id: str) -> Iterator[None]:
    """Hold a lock for as long as a run lives. The system drops it when the process dies."""
    path = _pulse(output, run_id)
    with FileLock(path):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def fail_killed_runs(instance: DagsterInstance, output: Output) -> None:
    """Dagster leaves a killed run "started" for ever, where it would hold up the queue and the schedule."""
    for record in instance.get_run_records(RunsFilter(statuses=_UNDER_WAY, tags={"dedup/out": str(output.root)})):
        path = _pulse(output, record.dagster_run.run_id)
        if path.exists():
            try:
                with FileLock(path, timeout=0):
                    path.unlink(missing_ok=True)
            except Timeout:
                continue
        elif time.time() - record.update_timestamp.timestamp() < _STARTING_SECONDS:
            continue
        instance.report_run_failed(
            record.dagster_run, "The process was killed. The last published result stands, and the next run resumes."
        )


def _pulse(output: Output, run_id: str) -> Path:
    return output.root / ".work" / ".running" / run_id
