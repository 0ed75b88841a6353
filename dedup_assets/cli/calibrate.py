"""dedup calibrate"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dedup_assets.cli.options import Assignments, MatchingStage
from dedup_assets.cli.terminal import say
from dedup_assets.errors import DedupError


def calibrate(
    files: Annotated[list[Path], Argument(metavar="PAIRS.csv...", help="With the columns left, right and duplicate.")],
    out: Annotated[Path, Option(metavar="FILE", help="A TOML file of settings. If it exists, its other keys stay.")],
    stage: MatchingStage = "near",
    precision: Annotated[
        float | None, Option(min=0.5, max=0.999, help="Take the most recall at this precision, not the best F1.")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Write the settings for this source only.")] = None,
    per_source: Annotated[bool, Option("--per-source", help="Also fit each source that has enough labels.")] = False,
    snapshot: Annotated[
        Path | None, Option(metavar="DIR/SNAPSHOT", help="Where the texts are that the file gives only by id.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Fit settings to labelled pairs."""
    from dedup_assets.calibration.calibrate import UnsupportedError
    from dedup_assets.calibration.calibrate import calibrate as fit
    from dedup_assets.calibration.charts import precision_recall
    from dedup_assets.calibration.pairs_file import read_pairs
    from dedup_assets.calibration.settings_file import write_settings
    from dedup_assets.review.result_view import ResultView
    from dedup_assets.settings import load_settings, parse_assignment

    if out.suffix.lower() != ".toml":
        raise DedupError("The settings are written as TOML: give --out a name that ends in .toml")
    settings = load_settings(out if out.exists() else None, list(map(parse_assignment, assignments or [])))
    pairs, workers = read_pairs(files, ResultView.open(snapshot) if snapshot else None), settings.resources.workers()
    sources = sorted({pair.source for pair in pairs} - {""})
    if per_source and not sources:
        raise DedupError('--per-source needs a column "source", as dedup sample writes it for records that have one.')
    if source is not None and sources and source not in sources:
        raise DedupError(f'No labelled pair has the source "{source}". They have: {", ".join(sources[:20])}')

    chosen = [pair for pair in pairs if source is None or pair.source in (source, "")]
    results = {source: fit(chosen, stage, settings.rules_for(source), precision, workers)}
    for name in sources if per_source and source is None else []:
        try:
            own = [pair for pair in pairs if pair.source == name]
            results[name] = fit(own, stage, settings.rules_for(name), precision, workers)
        except UnsupportedError as error:
            say(f'The source "{name}" gets no rule of its own. {error} --source {name}\n')
    titles = {name: "All records" if name is None else f'Source "{name}"' for name in results}
    for title, result in zip(titles.values(), results.values(), strict=True):
        say("\n  ".join([f"{title}: {result.description[0]}", *result.description[1:]]))
    if stage == "near" and (
        idle := [titles[name] for name in results if settings.rules_for(name).near.action != "remove"]
    ):
        say(f"{', '.join(idle)}: near.action is not remove, so this rule will remove nothing.")
    write_settings(out, results)
    plot = out.with_suffix(f".{stage}.svg")
    plot.write_text(precision_recall({titles[name]: each.fit for name, each in results.items()}), encoding="utf-8")
    say(f"The curve is in {plot}. Use the settings with: dedup run INPUT... --config {out}")
