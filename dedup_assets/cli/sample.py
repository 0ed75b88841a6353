"""dedup sample"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from dedup_assets.cli.options import Assignments, Config, MatchingStage, SnapshotPath
from dedup_assets.cli.terminal import say


def sample(
    snapshot: SnapshotPath,
    out: Annotated[Path, Option(metavar="FILE", help="A new CSV file.")],
    pairs: Annotated[int, Option(min=1, max=100_000, help="How many pairs to draw.")] = 300,
    stage: MatchingStage = "near",
    source: Annotated[str | None, Option(metavar="NAME", help="Draw from this source only.")] = None,
    between: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="Only pairs of about this similarity.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Another seed draws other pairs.")] = 0,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Draw pairs to label, from the whole range of similarity."""
    from dedup_assets.calibration.pairs_file import write_pairs
    from dedup_assets.calibration.sample import Request
    from dedup_assets.calibration.sample import sample as draw
    from dedup_assets.cli.progress import progress_bars
    from dedup_assets.engine.plan import settings_of
    from dedup_assets.settings import Semantic, load_settings, parse_assignment
    from dedup_assets.store.published import Published
    from dedup_assets.store.sheets import require_new

    require_new(out)
    result = Published.open(snapshot)
    overrides = [*map(parse_assignment, assignments or []), {"semantic.action": "flag"}]
    rules = load_settings(config, overrides, under=settings_of(result).rules_for(source).model_dump(mode="json"))
    with progress_bars() as observer:
        columns = draw(result, Request(stage, pairs, rules, source, between, seed), observer)
    write_pairs(out, columns)
    command = ["dedup", "calibrate", str(out), "--out", "dedup.toml", *(["--source", source] if source else [])]
    if stage == "semantic":
        command += ["--stage", stage]
        for key in ("model", "prefix", "column"):
            if (value := getattr(rules.semantic, key)) != getattr(Semantic(), key):
                command += ["--set", f'semantic.{key}="{value}"' if key == "prefix" else f"semantic.{key}={value}"]
    say(f'{len(columns["left"]):,} pairs are in {out}. Write yes or no under "duplicate", and then run:')
    say(f"  {shlex.join(command)}")
