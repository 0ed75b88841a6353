"""Every input row, stored once, and a table of who each record is."""

from dataclasses import asdict

import polars as pl
import pyarrow as pa

from dedup_assets.errors import DedupError
from dedup_assets.history.tombstones import find_forgotten, without
from dedup_assets.readers.columns import Wanted
from dedup_assets.readers.identities import identities
from dedup_assets.readers.ingest import ingest
from dedup_assets.settings import Settings
from dedup_assets.stages.step import Step
from dedup_assets.store.files import link_file
from dedup_assets.store.records import SCHEMA, Records
from dedup_assets.store.stage_files import TABLES, Built, Facts

MOST_UNNAMED_SOURCES = 20
REJECTED = pa.schema({"file": pa.string(), "line": pa.int64(), "reason": pa.string(), "content": pa.large_binary()})


def build(step: Step) -> Facts:
    """Read the input files or, for a rerun without them, take over the rows of the last result."""
    if step.job.inputs.files is None:
        records, table, facts = _restore(step)
    else:
        records, table, facts = _read(step)
    requests = step.job.forgotten.requests
    for request in requests[facts.get("forget_requests", 0) :]:
        gone = find_forgotten(records, request, step.workers)
        records, table = without(records, gone, step.workers), table.filter(~pl.int_range(pl.len()).is_in(gone))
        facts["forgotten_records"] = facts.get("forgotten_records", 0) + len(gone)
    if not len(records):
        raise DedupError(f'Every record of the snapshot "{step.job.snapshot}" has been forgotten.')
    facts["forget_requests"] = len(requests)
    facts["splits"] = table["split"].drop_nulls().unique().sort().to_list()
    sources = table.group_by("source").agg(records=pl.len()).sort("source").with_row_index("source_code")
    table = table.join(sources.drop("records"), on="source", nulls_equal=True, maintain_order="left")
    step.db.run("rejected", forgetting=bool(requests))
    step.db.save("sources", sources.to_arrow())
    step.db.save("snapshot_inputs", table.with_row_index("record").to_arrow())
    return facts | {"records": len(table), "sources": len(sources), "shards": list(map(asdict, records.shards))}


def _read(step: Step) -> tuple[Records, pl.DataFrame, Facts]:
    files = step.job.inputs.files or []
    stored = ingest(files, Wanted(step.settings.columns), step.settings.input, step.folder, step.workers)
    if not len(stored.records):
        cause = f" All was set aside. The first reason: {stored.rejected[0].reason}" if stored.rejected else ""
        raise DedupError(f"There are no records in {', '.join(file.label for file in files[:3])}.{cause}")
    step.db.lend("set_aside", pa.Table.from_pylist(list(map(asdict, stored.rejected)), REJECTED))
    table = identities(stored, step.workers)
    _refuse_addresses(table["source"], step.settings)
    roles = stored.roles.values()
    used = {
        "id": sorted({each.id for each in roles if each.id}),
        "text": list(dict.fromkeys(name for each in roles for name in each.text)),
        "source": sorted({each.source for each in roles if each.source}),
        "split": sorted({each.split for each in roles if each.split}),
    }
    facts = {
        "files": len(files),
        "rejected_records": len(stored.rejected),
        "rejected_files": sum(each.line is None for each in stored.rejected),
        "columns": used,
        "mixed_columns": stored.mixed_columns,
        "repeated_ids": int(table["repeated"].sum()),
    }
    return stored.records, table.drop("repeated"), facts


def _restore(step: Step) -> tuple[Records, pl.DataFrame, Facts]:
    previous = step.job.previous
    assert previous, "a job without input files is planned from a result"
    previous.require_intact("records/")
    stored = Built.open(previous.folder / "records")
    records = Records.open(step.folder, stored.facts)
    for name in {SCHEMA, *(shard.file for shard in records.shards)}:
        link_file(stored.folder / name, step.folder / name)
    rejected = (
        step.db.read_file(stored.folder / TABLES, "rejected")
        if stored.facts.get("rejected_records")
        else REJECTED.empty_table()
    )
    step.db.lend("set_aside", rejected)
    table = pl.DataFrame(step.db.read_file(stored.folder / TABLES, "snapshot_inputs"))
    return records, table.drop("record", "source_code"), stored.facts


def _refuse_addresses(source: pl.Series, settings: Settings) -> None:
    """A column that only happens to be called "source" would put every record in a scope of its own."""
    counts = source.drop_nulls().value_counts(name="records")["records"]
    if (
        settings.columns.source is None
        and settings.input.source == "column"
        and len(counts) > MOST_UNNAMED_SOURCES
        and 2 * (counts == 1).sum() > len(counts)
    ):
        raise DedupError(
            f'The column "source" has {len(counts):,} values, most of them used once, '
            "and copies are removed only within a source. "
            "To ignore it (as for URLs), --set columns.source= with no value. "
            "To use it all the same, --set columns.source=source"
        )
