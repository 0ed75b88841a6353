"""One asset for each stage, and the checks on the report. They only wire: the work is in `Execution`."""

from typing import Any

from dagster import (
    AssetCheckResult,
    AssetChecksDefinition,
    AssetCheckSeverity,
    AssetExecutionContext,
    AssetsDefinition,
    AssetSpec,
    DataVersion,
    DynamicPartitionsDefinition,
    MaterializeResult,
    MetadataValue,
    ResourceParam,
    asset,
    asset_check,
)

from dedup_assets.engine.execution import Execution
from dedup_assets.engine.pipeline import CHECKS, PUBLISHED, REPORT, STAGES, Stage
from dedup_assets.engine.plan import made_stale
from dedup_assets.orchestration.metadata import stage_metadata
from dedup_assets.orchestration.resources import REQUEST
from dedup_assets.store.published import PAGE

SNAPSHOTS = "snapshots"
snapshots = DynamicPartitionsDefinition(name=SNAPSHOTS)
_GROUP = "dedup"


def _stage_asset(stage: Stage) -> AssetsDefinition:
    @asset(
        name=stage.name,
        description=stage.description,
        deps=stage.parents or [REQUEST],
        partitions_def=snapshots,
        code_version=str(stage.version),
        group_name=_GROUP,
        kinds={"duckdb"},
    )
    def materialize(run: ResourceParam[Execution]) -> MaterializeResult[Any]:
        run.build(stage.name)
        return MaterializeResult(
            data_version=DataVersion(run.fingerprints[stage.name]), metadata=stage_metadata(run, stage.name)
        )

    return materialize


def _report_check(name: str) -> AssetChecksDefinition:
    @asset_check(asset=REPORT, name=name, description=CHECKS[name].__doc__, blocking=True, partitions_def=snapshots)
    def evaluate(run: ResourceParam[Execution]) -> AssetCheckResult:
        verdict = run.check(name)
        severity = AssetCheckSeverity.ERROR if verdict.blocking else AssetCheckSeverity.WARN
        return AssetCheckResult(passed=verdict.passed, severity=severity, metadata={"finding": verdict.finding})

    return evaluate


@asset(
    name=PUBLISHED,
    deps=[REPORT],
    partitions_def=snapshots,
    code_version="1",
    group_name=_GROUP,
    kinds={"parquet", "duckdb"},
)
def _published_snapshot(context: AssetExecutionContext, run: ResourceParam[Execution]) -> MaterializeResult[Any]:
    """The folder that users read, swapped in with one rename once every check has passed."""
    result, output = run.publish(), run.plan.output
    stale = made_stale(output, run.plan.snapshot)
    if stale:
        context.log.warning("These snapshots are now stale: %s", ", ".join(stale))
    metadata: dict[str, Any] = {
        "path": MetadataValue.path(str(output.link(run.plan.snapshot))),
        "report": MetadataValue.url((output.link(run.plan.snapshot) / PAGE).as_uri()),
        "files": len(result.manifest.files),
        "bytes": sum(state.size for state in result.manifest.files.values()),
        "made_stale": ", ".join(stale),
    }
    return MaterializeResult(data_version=DataVersion(run.fingerprints[PUBLISHED]), metadata=metadata)


def all_assets() -> list[AssetsDefinition | AssetSpec]:
    """List the assets, from what is asked for to what is published."""
    about = "The input files, settings and other snapshots that a snapshot should be made from."
    request = AssetSpec(REQUEST, description=about, partitions_def=snapshots, group_name=_GROUP)
    return [request, *map(_stage_asset, STAGES.values()), _published_snapshot]


def all_checks() -> list[AssetChecksDefinition]:
    """List the blocking checks."""
    return list(map(_report_check, CHECKS))
