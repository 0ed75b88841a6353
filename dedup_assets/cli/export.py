"""dedup export"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from dedup_assets.cli.options import SnapshotPath
from dedup_assets.cli.terminal import say


def export(
    snapshot: SnapshotPath,
    out: Annotated[Path, Option(metavar="FILE", help="A new .parquet, .jsonl or .csv file, or a new folder.")],
    everything: Annotated[bool, Option("--all", help="Every input record, with its decision.")] = False,
    kind: Annotated[Literal["parquet", "jsonl", "csv"] | None, Option("--format", help="For a folder.")] = None,
    verbatim: Annotated[bool, Option("--verbatim", help="In CSV, do not guard cells that look like formulas.")] = False,
) -> None:
    """Write the records, with a dataset card."""
    from dedup_assets.review.export import export as write
    from dedup_assets.review.result_view import ResultView

    say(f"Written: {', '.join(map(str, write(ResultView.open(snapshot), out, everything, kind, verbatim)))}")
