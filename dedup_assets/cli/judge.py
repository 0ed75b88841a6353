"""dedup judge"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from dedup_assets.cli.options import SnapshotPath
from dedup_assets.cli.terminal import say
from dedup_assets.errors import DedupError


def judge(
    snapshot: SnapshotPath,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the pairs to a new CSV file.")] = None,
    pairs: Annotated[int, Option(min=1, help="How many at most.")] = 200,
    files: Annotated[list[Path] | None, Option("--read", metavar="FILE", help="Store the verdicts, and rerun.")] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Who judged.")] = None,
) -> None:
    """Have a person judge possible leaks, through a CSV file."""
    from dedup_assets.cli.execute import execute
    from dedup_assets.engine.plan import plan_from_store
    from dedup_assets.review.leak_sheet import open_pairs, read_verdicts
    from dedup_assets.settings import Settings
    from dedup_assets.store.published import Published
    from dedup_assets.store.sheets import require_new, write_sheet

    if (out is None) == (files is None):
        raise DedupError("Give either --out FILE to write the pairs, or --read FILE to store their verdicts.")
    result = Published.open(snapshot)
    if out:
        require_new(out)
        write_sheet(out, columns := open_pairs(result, pairs, Settings().resources.workers()))
        say(f'{len(columns["pair"]):,} pairs are in {out}. Write yes or no under "leak", and then run:')
        say(f"  {shlex.join(['dedup', 'judge', str(snapshot), '--read', str(out)])}")
        return
    verdicts, output = read_verdicts(files or [], name), result.require_output()
    with output.locked():
        output.verdicts.add_of_people(verdicts)
        say(f"Stored {len(verdicts):,} verdicts.")
        execute(plan_from_store(output, result.manifest.snapshot))
