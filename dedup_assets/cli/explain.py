"""dedup explain and dedup diff"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dedup_assets.cli.options import SnapshotPath
from dedup_assets.cli.terminal import say
from dedup_assets.errors import DedupError


def explain(
    snapshot: SnapshotPath,
    name: Annotated[str, Argument(metavar="ID", help="A record's id, as the decisions have it.")],
    other: Annotated[str | None, Argument(metavar="[OTHER_ID]", help="Another record, to compare it with.")] = None,
) -> None:
    """Say why a record went or stayed, or why two did or did not match."""
    from dedup_assets.review.explain import explain as reasons
    from dedup_assets.review.result_view import ResultView

    say(reasons(ResultView.open(snapshot), name, other))


def diff(
    before: SnapshotPath,
    after: SnapshotPath,
    show: Annotated[int, Option(min=0, help="How many records to list for each kind of change.")] = 10,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write all changed records to a new Parquet file.")] = None,
) -> None:
    """Compare two results: settings, counts, and the records whose fate changed."""
    from dedup_assets.review.changes import Changes
    from dedup_assets.review.result_view import ResultView
    from dedup_assets.store.records import write_parquet

    if out and (out.suffix.lower() != ".parquet" or out.exists()):
        raise DedupError("Give --out the name of a new file that ends in .parquet")
    changes = Changes.between(ResultView.open(before).folder, ResultView.open(after).folder)
    say(changes.describe(show))
    if out:
        write_parquet(out, changes.records.to_arrow())
        say(f"Written: {out}")
