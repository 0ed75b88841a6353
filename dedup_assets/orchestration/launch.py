"""Runs of the Dagster job in this process, recorded in the output folder's instance."""

import warnings
from contextlib import nullcontext
from pathlib import Path
from uuid import uuid4

from dagster import DagsterExecutionInterruptedError, DagsterResourceFunctionError
from dagster._core.errors import DagsterAssetCheckFailedError

from dedup_assets.api.project import Project
from dedup_assets.engine.execution import Observer, require_passed
from dedup_assets.engine.plan import Plan
from dedup_assets.orchestration.assets import SNAPSHOTS
from dedup_assets.orchestration.automation import JOB
from dedup_assets.orchestration.factory import build_definitions
from dedup_assets.orchestration.instance import home_for_servers, keep_alive, open_instance
from dedup_assets.orchestration.storage import held_open, reusing_engines

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialize(plan: Plan, observer: Observer) -> None:
    """Materialize every asset of a job's snapshot. The caller holds the output folder's lock."""
    definitions = build_definitions(Project(plan.output), lambda _: plan, observer)
    with reusing_engines(), open_instance(plan.output) as instance, warnings.catch_warnings(action="ignore"):
        instance.add_dynamic_partitions(SNAPSHOTS, [plan.snapshot])
        run_id = str(uuid4())
        keep_alive(plan.output, run_id)
        try:
            with held_open(instance, run_id):
                definitions.resolve_job_def(JOB).execute_in_process(
                    _QUIET, instance, partition_key=plan.snapshot, run_id=run_id
                )
        except DagsterAssetCheckFailedError:
            require_passed(observer.verdicts)
            raise
        except DagsterResourceFunctionError as error:
            raise error.user_exception from None
        except DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None


def prepare_instance(project: Project) -> Path:
    """Make a project's instance ready for the UI, with a partition for each snapshot. Return its folder."""
    build_definitions(project)  # a bad cron line is better reported here than in the UI's log
    output = project.output
    with nullcontext() if output.dagster_home.exists() else output.locked(), open_instance(output) as instance:
        instance.add_dynamic_partitions(SNAPSHOTS, project.snapshots(settling=False))
    return home_for_servers(output)
