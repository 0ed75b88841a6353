"""The sensor that notices snapshots, and the schedule that backfills them."""

from itertools import starmap
from uuid import uuid4

from dagster import (
    DagsterInstance,
    DagsterRunStatus,
    DefaultScheduleStatus,
    DefaultSensorStatus,
    RunRequest,
    RunsFilter,
    ScheduleDefinition,
    ScheduleEvaluationContext,
    SensorDefinition,
    SensorEvaluationContext,
    SensorResult,
    SkipReason,
    schedule,
    sensor,
)
from pydantic import TypeAdapter

from dedup_assets.api.project import Due, Project
from dedup_assets.engine.pipeline import PUBLISHED
from dedup_assets.orchestration.assets import SNAPSHOTS
from dedup_assets.orchestration.instance import fail_killed_runs
from dedup_assets.orchestration.resources import PARTITION_TAG, request_observed
from dedup_assets.store.published import Published

JOB = "deduplicate"
_SENSOR_SECONDS = 30
_UNFINISHED = [
    DagsterRunStatus.QUEUED,
    DagsterRunStatus.NOT_STARTED,
    DagsterRunStatus.STARTING,
    DagsterRunStatus.STARTED,
]
_CURSOR = TypeAdapter(dict[str, str])


def arrivals_sensor(project: Project) -> SensorDefinition:
    """Define the sensor. Its cursor holds the fingerprint at which it last noticed each due snapshot."""

    @sensor(job_name=JOB, minimum_interval_seconds=_SENSOR_SECONDS, default_status=DefaultSensorStatus.RUNNING)
    def new_snapshots(context: SensorEvaluationContext) -> SensorResult:
        """Gives every complete snapshot a partition, marks what is stale, and runs those that are new or changed."""
        noticed, under_way = _CURSOR.validate_json(context.cursor or "{}"), _under_way(project, context.instance)
        due = _survey(project, context.instance, under_way)
        cursor = {name: noticed[name] for name in under_way & noticed.keys()}
        cursor |= {each.snapshot: each.fingerprint for each in due}
        # An edit that was undone leaves a snapshot current again without a run.
        mended = {name: Published.find(project.output, name) for name in noticed.keys() - cursor.keys()}
        observed = {name: result.manifest.fingerprints[PUBLISHED] for name, result in mended.items() if result}
        news = [each for each in due if noticed.get(each.snapshot) != each.fingerprint]
        observed |= {each.snapshot: each.fingerprint for each in news}
        arrived = [
            each
            for each in news
            if each.reason in ("missing", "changed") and project.settings().project.on_arrival == "run"
        ]
        requests = _requests(arrived)
        waiting = [f"{name} waits: {reason}." for name, reason in project.unfinished().items()]
        return SensorResult(
            run_requests=requests,
            skip_reason=None if requests else " ".join(waiting) or "No snapshot to start.",
            asset_events=list(starmap(request_observed, observed.items())),
            cursor=_CURSOR.dump_json(cursor).decode(),
        )

    return new_snapshots


def backfill_schedule(project: Project) -> ScheduleDefinition:
    """Define the schedule. It starts switched on where there is a project file."""
    settings = project.settings().project

    @schedule(
        job_name=JOB,
        cron_schedule=settings.cron,
        execution_timezone=settings.timezone,
        default_status=DefaultScheduleStatus.RUNNING if project.config else DefaultScheduleStatus.STOPPED,
    )
    def backfill(context: ScheduleEvaluationContext) -> list[RunRequest] | SkipReason:
        """Runs the snapshots that are missing, failed or stale, earliest first."""
        return _requests(_survey(project, context.instance, _under_way(project, context.instance))) or SkipReason(
            "Every snapshot is current or under way."
        )

    return backfill


def _under_way(project: Project, instance: DagsterInstance) -> set[str]:
    """Read before the survey, so that a run which ends meanwhile is not started again."""
    fail_killed_runs(instance, project.output)
    return {run.tags.get(PARTITION_TAG, "") for run in instance.get_runs(RunsFilter(statuses=_UNFINISHED))}


def _survey(project: Project, instance: DagsterInstance, under_way: set[str]) -> list[Due]:
    names = project.snapshots()
    if new := [name for name in names if not instance.has_dynamic_partition(SNAPSHOTS, name)]:
        instance.add_dynamic_partitions(SNAPSHOTS, new)
    return [due for name in names if name not in under_way and (due := project.due(name))]


def _requests(due: list[Due]) -> list[RunRequest]:
    """Run keys are new each time: a snapshot that failed, or changed and changed back, must be able to run again."""
    return [
        RunRequest(run_key=uuid4().hex, partition_key=each.snapshot, tags={"dedup/reason": each.reason}) for each in due
    ]
