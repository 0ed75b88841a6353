"""Taking forgotten records out of Dagster's event log, whose previews show ids."""

import sqlite3
from collections.abc import Collection
from contextlib import closing

from dagster import DagsterEventType, DagsterInstance, DagsterRun, TableMetadataValue

from dedup_assets.orchestration.assets import SNAPSHOTS
from dedup_assets.orchestration.instance import open_instance
from dedup_assets.orchestration.resources import PARTITION_TAG
from dedup_assets.review.stage_summary import CELL_CHARACTERS
from dedup_assets.store.files import remove
from dedup_assets.store.output import Output


def erase_runs(output: Output, snapshots: Collection[str], ids: Collection[str], dropped: Collection[str]) -> None:
    """Delete the runs of some snapshots, and any other that previews them or the ids.

    `dropped` lose their partitions too.
    """
    if not output.dagster_home.exists():
        return
    cells = {name[:CELL_CHARACTERS] for name in (*ids, *dropped)}
    logs = output.dagster_home / "history" / "runs"
    with open_instance(output) as instance:
        finished = [run for run in instance.get_runs() if run.is_finished]
        erased = {
            run.run_id
            for run in finished
            if run.tags.get(PARTITION_TAG) in snapshots or _previews(instance, run, cells)
        }
        for run_id in erased:
            instance.delete_run(run_id)
            for path in (*logs.glob(f"{run_id}.db*"), output.dagster_home / "storage" / run_id):
                remove(path)
        for name in dropped:
            instance.delete_dynamic_partition(SNAPSHOTS, name)
        _replace_latest(instance, erased)
    # SQLite keeps deleted rows in its free pages and its write-ahead log.
    with closing(sqlite3.connect(logs / "index.db", timeout=60)) as index:
        index.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")


def _previews(instance: DagsterInstance, run: DagsterRun, cells: set[str]) -> bool:
    events = instance.all_logs(run.run_id, of_type=DagsterEventType.ASSET_MATERIALIZATION)
    tables = [event.asset_materialization.metadata.get("preview") for event in events if event.asset_materialization]
    rows = [row for table in tables if isinstance(table, TableMetadataValue) for row in table.records]
    return any(value in cells for row in rows for value in row.data.values())


def _replace_latest(instance: DagsterInstance, erased: set[str]) -> None:
    """Each asset has its own copy of its latest materialization, which outlives the run."""
    for key, event in instance.get_latest_materialization_events(instance.all_asset_keys()).items():
        if event and event.run_id in erased:
            remaining = instance.fetch_materializations(key, limit=1).records
            if remaining and remaining[0].asset_materialization:
                instance.report_runless_asset_event(remaining[0].asset_materialization.with_metadata({}))
            else:
                instance.wipe_assets([key])
