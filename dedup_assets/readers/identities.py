"""Who each stored record is: a unique id, its source and split, and where it came from."""

from itertools import count

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.readers.columns import conformed
from dedup_assets.readers.ingest import Ingested
from dedup_assets.store.records import FILE, Records, Shard, reading
from dedup_assets.store.texts import as_text
from dedup_assets.workers import Workers


def identities(stored: Ingested, workers: Workers) -> pl.DataFrame:
    """Return id, source, split, file, row, id_rank (the order that breaks ties) and repeated (the id got a suffix)."""
    records = stored.records

    def read(shard: Shard) -> pl.DataFrame:
        roles = stored.roles[shard.origin]
        names = {"given": roles.id, "source": roles.source, "split": roles.split}
        table = records.read(shard, list(filter(None, [*names.values(), FILE if shard.documents else None])))
        with reading(shard.origin):
            absent = pa.nulls(shard.count, pa.large_string())
            columns = pa.table(
                {role: as_text(table[name]) if name in table.column_names else absent for role, name in names.items()}
            )
            columns.validate(full=True)
        return pl.DataFrame(columns).with_columns(
            file=pl.Series(table[FILE]) if shard.documents else pl.lit(shard.origin)
        )

    rows, done = [], dict.fromkeys(stored.roles, 0)
    for shard in records.shards:
        rows.append(np.arange(done[shard.origin], done[shard.origin] + shard.count))
        done[shard.origin] += shard.count
    table = pl.concat(workers.map(read, records.shards)).with_columns(
        pl.when(pl.col(name).str.len_bytes() > 0).then(name).alias(name) for name in ("given", "source", "split")
    )
    in_documents = np.repeat([shard.documents for shard in records.shards], np.diff(records.firsts))
    table = table.with_columns(row=pl.Series(np.concatenate(rows)))
    if in_documents.any():
        table = table.with_columns(row=pl.when(in_documents).then(pl.int_range(pl.len()).over("file")).otherwise("row"))
    table = table.with_columns(
        id=pl.coalesce("given", pl.format("{}:{}", "file", "row")) if table["given"].has_nulls() else "given"
    )

    numeric = all(pa.types.is_integer(records.fields[roles.id].type) for roles in stored.roles.values() if roles.id)
    order, repeated = [pl.col("given").cast(pl.Int128) if numeric else pl.col("given")], pl.lit(False)
    if table["id"].hash().n_unique() < len(table):
        table = _suffix_repeats(table, records, workers)
        order, repeated = [*order, pl.col("turn")], pl.col("turn") > 1
    by_id = table.select(pl.arg_sort_by(order, nulls_last=True, maintain_order=True)).to_series().to_numpy()
    id_rank = np.empty(len(table), np.uint32)
    id_rank[by_id] = np.arange(len(table))
    return table.select("id", "source", "split", "file", "row", id_rank=pl.Series(id_rank), repeated=repeated)


def _suffix_repeats(table: pl.DataFrame, records: Records, workers: Workers) -> pl.DataFrame:
    """Make the later records of an id `id#2`, `id#3`.

    Their order comes from their content, not from the order of the files.
    """
    schema = pa.schema(sorted(records.schema, key=lambda field: field.name))

    def hashes(shard: Shard) -> pl.Series:
        columns = conformed(records.read(shard), schema).columns
        plain = [column if pa.types.is_string(column.type) else as_text(column) for column in columns]
        return pl.DataFrame(pa.table(plain, names=list(map(str, range(len(plain)))))).hash_rows()

    table = table.with_columns(content=pl.concat(workers.map(hashes, records.shards)))
    table = table.with_columns(turn=pl.col("content").rank("ordinal").over("id").cast(pl.Int64))
    taken = set(table["id"].filter(table["id"].str.contains(r"#\d+$")))
    suffixes = table["turn"].to_numpy(writable=True).copy()
    contested = pl.col("id").is_in(list({name.rpartition("#")[0] for name in taken})) & (pl.col("turn") > 1)
    for name, places in (
        table.with_row_index("place").filter(contested).sort("turn").group_by("id").agg("place").rows() if taken else []
    ):
        free = (suffix for suffix in count(2) if f"{name}#{suffix}" not in taken)
        suffixes[places] = [next(free) for _ in places]
    return table.with_columns(
        id=pl.when(pl.col("turn") > 1).then(pl.format("{}#{}", "id", pl.Series(suffixes))).otherwise("id")
    )
