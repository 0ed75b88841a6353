"""One asset for each stage, and the checks on the report. They only wire: the work is in the resource."""

from typing import Any

import dagster as dg

from dedup_assets.engine.pipeline import PUBLISHED, REPORT, Stage
from dedup_assets.engine.plan import made_stale
from dedup_assets.orchestration.resources import REQUEST, Run
from dedup_assets.stages import PIPELINE
from dedup_assets.store.published import PAGE
from dedup_assets.store.run_record import StageSummary

SNAPSHOTS = "snapshots"
snapshots = dg.DynamicPartitionsDefinition(name=SNAPSHOTS)
_GROUP = "dedup"


def _stage_asset(stage: Stage) -> dg.AssetsDefinition:
    @dg.asset(
        name=stage.name,
        description=stage.description,
        deps=stage.parents or [REQUEST],
        partitions_def=snapshots,
        code_version=str(stage.version),
        group_name=_GROUP,
        kinds={"duckdb"},
    )
    def materialize(run: dg.ResourceParam[Run]) -> dg.MaterializeResult[Any]:
        metadata = _metadata(stage.name, run.build(stage.name))
        return dg.MaterializeResult(data_version=dg.DataVersion(run.fingerprints[stage.name]), metadata=metadata)

    return materialize


def _metadata(name: str, summary: StageSummary) -> dict[str, Any]:
    """The preview is a table, not Markdown: users' ids and names then stay text."""
    schema = dg.TableSchema([dg.TableColumn(*column) for column in summary.column_types.items()])
    return {
        **summary.counts,
        "seconds": summary.seconds,
        "reused": summary.reused,
        "dagster/row_count": summary.rows,
        "dagster/table_name": name,
        "preview": dg.MetadataValue.table(list(map(dg.TableRecord, summary.preview)), schema),
    }


def _report_check(name: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=REPORT, name=name, description=PIPELINE.checks[name].__doc__, blocking=True, partitions_def=snapshots
    )
    def evaluate(run: dg.ResourceParam[Run]) -> dg.AssetCheckResult:
        result = run.check(name)
        severity = dg.AssetCheckSeverity.ERROR if result.blocking else dg.AssetCheckSeverity.WARN
        return dg.AssetCheckResult(passed=result.passed, severity=severity, metadata={"finding": result.finding})

    return evaluate


@dg.asset(
    name=PUBLISHED,
    deps=[REPORT],
    partitions_def=snapshots,
    code_version="1",
    group_name=_GROUP,
    kinds={"parquet", "duckdb"},
)
def _published_snapshot(context: dg.AssetExecutionContext, run: dg.ResourceParam[Run]) -> dg.MaterializeResult[Any]:
    """The folder that users read, swapped in with one rename once every check has passed."""
    result = run.publish()
    output = result.require_output()
    stale = made_stale(output, result.manifest.snapshot)
    if stale:
        context.log.warning("These snapshots are now stale: %s", ", ".join(stale))
    metadata: dict[str, Any] = {
        "path": dg.MetadataValue.path(str(output.link(result.manifest.snapshot))),
        "report": dg.MetadataValue.url((output.link(result.manifest.snapshot) / PAGE).as_uri()),
        "files": len(result.manifest.files),
        "bytes": sum(state.size for state in result.manifest.files.values()),
        "made_stale": ", ".join(stale),
    }
    return dg.MaterializeResult(data_version=dg.DataVersion(run.fingerprints[PUBLISHED]), metadata=metadata)


def all_assets() -> list[dg.AssetsDefinition | dg.AssetSpec]:
    """List the assets, from what is asked for to what is published."""
    about = "The input files, settings and other snapshots that a snapshot should be made from."
    request = dg.AssetSpec(REQUEST, description=about, partitions_def=snapshots, group_name=_GROUP)
    return [request, *map(_stage_asset, PIPELINE.stages.values()), _published_snapshot]


def all_checks() -> list[dg.AssetChecksDefinition]:
    """List the blocking checks."""
    return list(map(_report_check, PIPELINE.checks))
