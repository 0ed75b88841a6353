"""Copy counts, summed across snapshots."""

import os
from pathlib import Path

import polars as pl

from dedup_assets.engine.plan import outdated_by, published_snapshots
from dedup_assets.errors import DedupError
from dedup_assets.store.output import Output
from dedup_assets.store.records import read_table


def copy_counts(out: str | os.PathLike[str]) -> pl.DataFrame:
    """Return a row for each kept record of every snapshot.

    `total_copy_count` is its own `copy_count`, plus the records of later snapshots that were removed in its favour or
    are linked to it. `is_first` is false where it is itself linked to an earlier record, whose total includes its own.
    """
    published = published_snapshots(Output(Path(out).absolute()).require())
    if stale := [name for name, result in published.items() if outdated_by(result, published)]:
        raise DedupError(
            f"Stale snapshots would make the sums wrong: {', '.join(stale)}. Rerun them with dedup backfill."
        )
    owed = pl.DataFrame(schema={"snapshot": pl.String, "id": pl.String, "copies": pl.Int64})
    tables = []
    for name, result in reversed(published.items()):
        columns = ["id", "kept", "copy_count", "canonical_id", "canonical_snapshot"]
        decisions = pl.DataFrame(read_table(result.folder / "decisions", columns))
        links = pl.DataFrame(read_table(result.folder / "links"))
        received = owed.filter(pl.col("snapshot") == name).group_by("id").agg(pl.col("copies").sum())
        back = links.filter(pl.col("other_snapshot") != name)
        kept = decisions.filter("kept").join(received, on="id", how="left", maintain_order="left")
        kept = kept.select(
            pl.lit(name).alias("snapshot"),
            "id",
            "copy_count",
            total_copy_count=pl.col("copy_count") + pl.col("copies").fill_null(0),
            is_first=~pl.col("id").is_in(back["id"].implode()),
        )
        linked = back.join(kept, on="id").select(snapshot="other_snapshot", id="other_id", copies="total_copy_count")
        removed = decisions.filter(pl.col("canonical_snapshot") != name).select(
            snapshot="canonical_snapshot", id="canonical_id", copies=pl.lit(1, pl.Int64)
        )
        owed = pl.concat([owed.filter(pl.col("snapshot") != name), linked, removed])
        tables.append(kept)
    return pl.concat(reversed(tables))
