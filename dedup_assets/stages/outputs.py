"""The Parquet tables that users read: kept, decisions, links, passages and leaks."""

import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.readers.columns import conformed
from dedup_assets.stages.edited_text import edited_rows, stored_cuts
from dedup_assets.stages.step import Step
from dedup_assets.store.records import ONLY_PART, filtered, parquet_writer, write_parquet

ADDED_COLUMNS = pa.schema({"copy_count": pa.int64(), "cluster_id": pa.large_string()})
_SHARDS_PER_PART = 8
_ID_COLUMNS = ["id", "cluster_id", "family_id", "canonical_id"]


def kept_schema(stored: pa.Schema) -> pa.Schema:
    """Add our columns to the input's. One of the input's that has such a name gets the prefix `input_`."""
    taken, fields = {name.lower() for name in stored.names}, []
    for field in stored:
        name = field.name
        if name.lower() in ADDED_COLUMNS.names:
            while name.lower() in taken:
                name = f"input_{name}"
            taken.add(name.lower())
        fields.append(field.with_name(name))
    return pa.schema([*fields, *ADDED_COLUMNS])


def write_outputs(step: Step) -> None:
    """Write the tables. Kept rows and decisions are in the order of the input."""
    records, snapshot = step.records, step.job.snapshot
    inputs = step.db.read("snapshot_inputs", "id", "source", "split", "file", "row")
    ids, decided = inputs["id"].cast(pa.large_string()).combine_chunks(), step.db.run("decisions", snapshot=snapshot)
    inputs = inputs.drop_columns("id")
    schema, texts = kept_schema(records.schema), list({name for shard in records.shards for name in shard.text})

    cuts = stored_cuts(step.db)

    def decisions(start: int, end: int) -> pa.Table:
        own, rows = inputs[start:end], decided[start:end]
        named = {
            "cluster_id": ids.take(rows["leader"]),
            "family_id": ids.take(rows["family_leader"]),
            "canonical_id": pc.coalesce(ids.take(rows["canonical"]), rows["earlier_id"].cast(ids.type)),
        }
        rest = rows.drop_columns(["leader", "family_leader", "canonical", "earlier_id"])
        return pa.table(
            {
                "id": ids[start:end],
                **dict(zip(own.column_names, own.columns, strict=True)),
                **named,
                **dict(zip(rest.column_names, rest.columns, strict=True)),
            }
        )

    def write_part(first: int) -> None:
        numbers, name = (
            range(first, min(first + _SHARDS_PER_PART, len(records.shards))),
            f"part-{first // _SHARDS_PER_PART:05}.parquet",
        )
        start = records.firsts[first]
        table = decisions(start, records.firsts[numbers.stop])
        write_parquet(step.folder / "decisions" / name, table, _ID_COLUMNS)
        with parquet_writer(step.folder / "kept" / name, schema, [*texts, *_ID_COLUMNS]) as writer:
            for number in numbers:
                own = table[records.firsts[number] - start : records.firsts[number + 1] - start]
                rows = conformed(edited_rows(records, number, cuts), records.schema)
                whole = pa.Table.from_arrays([*rows.columns, *own.select(ADDED_COLUMNS.names).columns], schema=schema)
                writer.write_table(filtered(whole, own["kept"].to_numpy()))

    step.workers.run(write_part, range(0, len(records.shards), _SHARDS_PER_PART))
    write_parquet(step.folder / "links" / ONLY_PART, step.db.run("links", snapshot=snapshot))
    write_parquet(step.folder / "passages" / ONLY_PART, step.db.run("passages"))
    write_parquet(step.folder / "leaks" / ONLY_PART, step.db.run("leaks"))
