"""dedup run"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from dedup_assets.cli.options import Assignments, Config, Inputs
from dedup_assets.cli.terminal import say
from dedup_assets.errors import DedupError


def run(
    inputs: Inputs,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The output folder. Required, unless the settings have project.out.")
    ] = None,
    snapshot: Annotated[str, Option(metavar="NAME", help="The result goes to DIR/NAME.")] = "default",
    config: Config = None,
    profile: Annotated[str | None, Option(metavar="NAME", help="A bundle of settings for a kind of task.")] = None,
    assignments: Assignments = None,
    evaluation: Annotated[
        list[str] | None, Option("--eval", metavar="FILE", help="An evaluation set. Can be repeated.")
    ] = None,
) -> None:
    """Deduplicate and decontaminate records, check the result, and publish it."""
    from dedup_assets.checks import suite_process

    if out and not os.path.lexists(out / snapshot):
        suite_process.start()  # a first run is sure to need it, and the imports below leave a core free
    from dedup_assets.cli.execute import execute
    from dedup_assets.engine.plan import made_stale, make_plan
    from dedup_assets.readers.discovery import set_name
    from dedup_assets.settings import load_settings, parse_assignment
    from dedup_assets.settings.model import Location, location
    from dedup_assets.store.files import read_json
    from dedup_assets.store.output import Output, check_snapshot_name

    check_snapshot_name(snapshot)
    sets: dict[str, dict[str, Location]] = {}
    paths = [each.absolute() if isinstance(each, Path) else each for each in map(location, evaluation or [])]
    for path in paths:
        # Benchmarks often share a file name, such as test.jsonl: then their folders tell them apart.
        twins = {other for other in paths if set_name(other) == set_name(path)}
        name = set_name(path) if len(twins) == 1 else f"{Path(path).parent.name}/{Path(path).name}"
        if sets.setdefault(name, {"path": path})["path"] != path:
            raise DedupError(
                f'Two evaluation sets would be named "{name}". Name them yourself: --set eval.NAME.path=FILE'
            )
    settings = load_settings(config, [{"eval": sets}, *map(parse_assignment, assignments or [])], profile)
    folder = out or settings.project.out
    if folder is None:
        raise DedupError("Say where the result goes: --out DIR")
    output = Output(folder.resolve())
    with output.locked():
        if (read_json(output.link(snapshot) / "report.json") or {}).get("decontamination", {}).get("unanswered"):
            output.verdicts.next_round(snapshot)
        execute(make_plan(output, snapshot, settings, list(map(location, inputs))))
        if stale := made_stale(output, snapshot):
            say(f"These snapshots are now stale: {', '.join(stale)}. Rerun them with: dedup backfill {folder}")
