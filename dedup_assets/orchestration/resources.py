"""The resource that every asset and check of a Dagster run shares: one `Execution`, under the output folder's lock."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from dagster import AssetObservation, InitResourceContext, ResourceDefinition, resource
from dagster_duckdb import DuckDBResource
from duckdb import DuckDBPyConnection

from dedup_assets.checks import suite_process
from dedup_assets.engine.execution import Execution, Observer
from dedup_assets.engine.pipeline import PUBLISHED
from dedup_assets.engine.plan import Plan
from dedup_assets.errors import DedupError
from dedup_assets.orchestration.instance import OUT_TAG, keep_alive
from dedup_assets.store.output import Output

REQUEST = "snapshot_request"
PARTITION_TAG = "dagster/partition"


def request_observed(snapshot: str, fingerprint: str) -> AssetObservation:
    """Say what a snapshot should now be made from. Dagster marks as stale whatever was made from something else."""
    return AssetObservation(REQUEST, partition=snapshot, tags={"dagster/data_version": fingerprint})


@contextmanager
def _connect(config: dict[str, Any]) -> Iterator[DuckDBPyConnection]:
    """Stage files are attached to a database in memory, so the resource never waits on a file's lock."""
    with (
        DuckDBResource(database=":memory:", connection_config=config).get_connection() as connection,
        closing(connection),
    ):
        yield connection


def run_resource(output: Output, plan_of: Callable[[str], Plan], observer: Observer | None) -> ResourceDefinition:
    """Define the resource. `plan_of` plans a snapshot, once the lock is held."""

    @resource(description="One snapshot's stages, in DuckDB files under the output folder.")
    def deduplication(context: InitResourceContext) -> Iterator[Execution]:
        if not (context.run and context.instance and PARTITION_TAG in context.run.tags):
            raise DedupError("Choose one snapshot to materialize.")
        snapshot = context.run.tags[PARTITION_TAG]
        context.instance.add_run_tags(context.run.run_id, {OUT_TAG: str(output.root)})
        keep_alive(output, context.run.run_id)
        suite_process.start()
        with output.locked(), Execution.open(plan_of(snapshot), observer, _connect) as run:
            context.instance.report_runless_asset_event(request_observed(snapshot, run.fingerprints[PUBLISHED]))
            run.publishing = True
            yield run

    return deduplication
