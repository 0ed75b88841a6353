"""The resource that every asset and check of a Dagster run shares: it makes a snapshot, or shows one already made."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from dagster import AssetObservation, InitResourceContext, ResourceDefinition, resource
from dagster_duckdb import DuckDBResource
from duckdb import DuckDBPyConnection

from dedup_assets.api.project import Project
from dedup_assets.engine.execution import Execution
from dedup_assets.engine.pipeline import PUBLISHED
from dedup_assets.errors import DedupError
from dedup_assets.orchestration.instance import OUT_TAG, keep_alive
from dedup_assets.review.stage_summary import summarize_stage
from dedup_assets.runtime import suite_process
from dedup_assets.stages import PIPELINE
from dedup_assets.store.output import Output
from dedup_assets.store.published import Published
from dedup_assets.store.run_record import CheckResult, RunRecord, StageSummary

REQUEST = "snapshot_request"
PARTITION_TAG = "dagster/partition"
REASON_TAG = "dedup/reason"
RECORDED = "recorded"  # the reason of a run that only shows what a command or the library has published


class SnapshotRun:
    """Builds, checks and publishes."""

    def __init__(self, execution: Execution) -> None:
        self.fingerprints = execution.fingerprints
        self.check = execution.check
        self.publish = execution.publish
        self._execution = execution

    def build(self, name: str) -> StageSummary:
        """Build a stage, unless it is there."""
        return summarize_stage(self._execution.build(name), name)


class RecordedRun:
    """Answers as the run that made a result did, from the result's record."""

    def __init__(self, output: Output, snapshot: str) -> None:
        self._result = Published.open(output.link(snapshot))
        self.fingerprints = self._result.manifest.fingerprints
        record = RunRecord.find(self._result.folder)
        if not record:
            raise DedupError(f'The snapshot "{snapshot}" has no record of its run.')
        self._record = record

    def build(self, name: str) -> StageSummary:
        """Return a stage's summary."""
        return self._record.stages[name]

    def check(self, name: str) -> CheckResult:
        """Return a check's result."""
        return self._record.checks[name]

    def publish(self) -> Published:
        """Return the result."""
        return self._result


Run = SnapshotRun | RecordedRun


def request_observed(snapshot: str, fingerprint: str) -> AssetObservation:
    """Say what a snapshot should now be made from. Dagster marks as stale whatever was made from something else."""
    return AssetObservation(REQUEST, partition=snapshot, tags={"dagster/data_version": fingerprint})


def run_resource(project: Project) -> ResourceDefinition:
    """Define the resource."""

    @resource(description="One snapshot's stages, in DuckDB files under the output folder.")
    def deduplication(context: InitResourceContext) -> Iterator[Run]:
        if not (context.run and context.instance and PARTITION_TAG in context.run.tags):
            raise DedupError("Choose one snapshot to materialize.")
        snapshot = context.run.tags[PARTITION_TAG]
        context.instance.add_run_tags(context.run.run_id, {OUT_TAG: str(project.output.root)})
        keep_alive(project.output, context.run.run_id)
        with _opened(project, snapshot, context.run.tags.get(REASON_TAG)) as run:
            context.instance.report_runless_asset_event(request_observed(snapshot, run.fingerprints[PUBLISHED]))
            yield run

    return deduplication


@contextmanager
def _opened(project: Project, snapshot: str, reason: str | None) -> Iterator[Run]:
    if reason == RECORDED:
        yield RecordedRun(project.output, snapshot)
        return
    suite_process.start()
    with project.output.locked(), Execution.open(PIPELINE, project.plan(snapshot), connect=_connect) as execution:
        execution.publishing = True
        yield SnapshotRun(execution)


@contextmanager
def _connect(config: dict[str, Any]) -> Iterator[DuckDBPyConnection]:
    """Stage files are attached to a database in memory, so the resource never waits on a file's lock."""
    duckdb = DuckDBResource(database=":memory:", connection_config=config)
    with duckdb.get_connection() as connection, closing(connection):
        yield connection
