"""The Parquet tables that users read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.engine.context import StageContext, as_rows
from dedup_assets.kernels.jit import Numbers
from dedup_assets.readers.columns import conformed
from dedup_assets.runtime.memory import give_back
from dedup_assets.runtime.workers import batches
from dedup_assets.stages.edited_text import edited_rows
from dedup_assets.store.published import ALLOWLIST
from dedup_assets.store.records import (
    ONLY_PART,
    SHARD_RECORDS,
    Shard,
    filtered,
    parquet_writer,
    with_columns_added,
    write_parquet,
)
from dedup_assets.store.texts import record_texts
from dedup_assets.text.spans import locate

ADDED_COLUMNS = pa.schema({"copy_count": pa.int64(), "cluster_id": pa.large_string()})
_SHARDS_PER_PART, _RECORDS_PER_PART = 8, 1 << 17
_ID_OF = {"record": "id", "other": "other_id", "group_leader": "group_id"}
_ID_COLUMNS = ["id", "cluster_id", "family_id", "canonical_id"]


def kept_schema(stored: pa.Schema) -> pa.Schema:
    """Add our columns to the input's."""
    return with_columns_added(stored, ADDED_COLUMNS)


def write_outputs(step: StageContext, wanted: Numbers) -> dict[int, str]:
    """Write the tables, in the order of the input. Return the texts of the sorted `wanted` records, met on the way."""
    snapshot = step.plan.snapshot
    marks = step.db.run("passages")
    parts = _Parts(
        step,
        ids=step.ids,
        wanted=wanted,
        texts={},
        cuts=as_rows(step.db.read("edited_text")),
        marks=as_rows(marks.drop_columns("passage_id")),
        passage_ids=marks["passage_id"],
    )
    give_back()  # the matching is over
    step.workers.run(parts.write, _parts(step))
    texts = parts.texts
    del parts
    _write_with_ids(step, "links", step.db.run_in_parts("links", snapshot=snapshot))
    _write_leaks(step)
    for name in ("evaluation_results", "ignored_phrases", "rejected"):
        write_parquet(step.folder / name / ONLY_PART, step.db.read(name))
    if step.settings.split.asked:
        _write_with_ids(step, "splits", step.db.run_in_parts("published_splits"))
    if step.settings.decontam.allowlist:
        (step.folder / ALLOWLIST).parent.mkdir()
        (step.folder / ALLOWLIST).write_text(step.plan.allowlist, encoding="utf-8")
    return texts


class _Part(NamedTuple):
    name: str
    shards: range
    origins: pa.Table
    fates: pa.Table


def _parts(step: StageContext) -> Iterator[_Part]:
    """Query the decisions as they are needed, so that only a few parts are in memory."""
    firsts = step.records.firsts.tolist()
    shares = np.maximum(np.diff(firsts), _RECORDS_PER_PART // _SHARDS_PER_PART)
    for number, own in enumerate(batches(shares, _RECORDS_PER_PART)):
        records = {"first": firsts[own.start], "stop": firsts[own.stop]}
        origins, fates = step.db.run("part_origins", **records), step.db.run("part_fates", **records)
        yield _Part(f"part-{number:05}.parquet", range(own.start, own.stop), origins, fates)


def _write_with_ids(step: StageContext, table: str, parts: Iterator[pa.RecordBatch]) -> None:
    """Turn record numbers into ids on the way to the file."""

    def named(part: pa.RecordBatch) -> pa.RecordBatch:
        columns = {
            _ID_OF.get(name, name): step.ids.take(part[name]).cast(pa.string()) if name in _ID_OF else part[name]
            for name in part.column_names
        }
        if (earlier := columns.pop("earlier_id", None)) is not None:
            columns["other_id"] = pc.coalesce(earlier, columns["other_id"])
        return pa.record_batch(columns)

    with parquet_writer(step.folder / table / ONLY_PART, named(next(parts)).schema, list(_ID_OF.values())) as writer:
        for part in parts:
            writer.write_batch(named(part))


def _write_leaks(step: StageContext) -> None:
    """The quotations join the rows only here, a batch at a time: many rows share one."""
    rows, quotes = step.db.run("leaks/published"), step.db.read("leak_quotes", "quoted")["quoted"].combine_chunks()
    schema, place = rows.drop_columns("quote_number").schema, rows.column_names.index("evidence")
    with parquet_writer(step.folder / "leaks" / ONLY_PART, schema, ["train_id", "text_key"]) as writer:
        for batch in rows.to_batches(SHARD_RECORDS):
            evidence = pc.coalesce(batch["evidence"], quotes.take(batch["quote_number"]))
            writer.write_batch(batch.drop_columns("quote_number").set_column(place, "evidence", evidence))


@dataclass(frozen=True)
class _Parts:
    """Writes one file of each large table for every few shards.

    `cuts` and `marks` are rows of record, start and end.
    """

    step: StageContext
    ids: pa.Array
    wanted: Numbers
    texts: dict[int, str]
    cuts: Numbers
    marks: Numbers
    passage_ids: pa.ChunkedArray

    def write(self, part: _Part) -> None:
        name, numbers, origins, fates = part
        records, folder = self.step.records, self.step.folder
        first = records.firsts[numbers.start]
        decisions, passages = self._decisions(first, origins, fates), []
        write_parquet(folder / "decisions" / name, decisions, [*_ID_COLUMNS, "row"])
        schema, texts = kept_schema(records.schema), [name for shard in records.shards for name in shard.text]
        with parquet_writer(folder / "kept" / name, schema, {*texts, *_ID_COLUMNS}) as writer:
            for number in numbers:
                shard, (start, end) = records.shards[number], records.firsts[number : number + 2]
                rows, own = records.read(shard), decisions[start - first : end - first]
                if len(shown := self.wanted[slice(*self.wanted.searchsorted([start, end]))]):
                    own_rows = pa.concat_tables(rows[row : row + 1] for row in shown - start)
                    self.texts.update(zip(shown.tolist(), record_texts(own_rows, shard.text).to_pylist(), strict=True))
                passages.append(self._passages(rows, shard, start))
                cuts = self.cuts[slice(*self.cuts[:, 0].searchsorted([start, end]))] - [start, 0, 0]
                columns = [
                    *conformed(edited_rows(rows, shard, cuts), records.schema).columns,
                    *own.select(ADDED_COLUMNS.names).columns,
                ]
                writer.write_table(filtered(pa.Table.from_arrays(columns, schema=schema), own["kept"].to_numpy()))
        write_parquet(folder / "passages" / name, pa.concat_tables(passages))

    def _decisions(self, first: int, origins: pa.Table, fates: pa.Table) -> pa.Table:
        if (np.diff(order := fates["record"].to_numpy()) != 1).any():
            fates = fates.take(order.argsort())
        clusters, canonicals = self._named(fates["leader"]), fates["canonical"]
        canonicals = clusters if canonicals.equals(fates["leader"]) else self._named(canonicals)
        if fates["earlier_id"].null_count < len(fates):
            canonicals = pc.coalesce(canonicals, fates["earlier_id"].cast(pa.large_string()))
        families = clusters if fates["family_leader"].equals(fates["leader"]) else self._named(fates["family_leader"])
        named = {"cluster_id": clusters, "family_id": families, "canonical_id": canonicals}
        rest = fates.drop_columns(["record", "leader", "family_leader", "canonical", "earlier_id"])
        tables = [
            pa.table({"id": self.ids[first : first + len(fates)]}),
            origins,
            pa.table(named),
            rest,
        ]
        return pa.table({name: table[name] for table in tables for name in table.column_names})

    def _named(self, records: Numbers | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        return self.ids.take(records)

    def _passages(self, rows: pa.Table, shard: Shard, first: int) -> pa.Table:
        """Marks become characters here, where the text is in hand anyway."""
        own = slice(*self.marks[:, 0].searchsorted([first, first + shard.count]))
        marks = self.marks[own]
        starts, ends = (
            locate(record_texts(rows, shard.text, validated=True), FIXED_VIEW, marks - np.array([first, 0, 0]))
            if len(marks)
            else marks[:, 1:]
        ).T
        return pa.table(
            {"id": self._named(marks[:, 0]), "start": starts, "end": ends, "passage_id": self.passage_ids[own]}
        )
