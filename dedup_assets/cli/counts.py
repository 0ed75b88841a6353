"""dedup counts"""

from pathlib import Path
from typing import Annotated

from typer import Option

from dedup_assets.cli.options import ProjectPath
from dedup_assets.cli.terminal import say
from dedup_assets.errors import DedupError


def counts(path: ProjectPath, out: Annotated[Path, Option(metavar="FILE", help="A new Parquet file.")]) -> None:
    """Sum every kept record's copies across snapshots."""
    from dedup_assets.api.counts import copy_counts
    from dedup_assets.api.project import Project
    from dedup_assets.store.records import write_parquet

    if out.suffix.lower() != ".parquet":
        raise DedupError("The counts are written as Parquet: give --out a name that ends in .parquet")
    if out.exists():
        raise DedupError(f"{out} exists already. Delete it, or choose another --out.")
    table = copy_counts(Project.open(path).output.root)
    write_parquet(out, table.to_arrow())
    first = table.filter("is_first")
    say(f"{len(first):,} records stand for {first['total_copy_count'].sum():,} across all snapshots. Written: {out}")
