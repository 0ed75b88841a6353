"""dedup preview and dedup profile"""

from collections import Counter
from typing import Annotated

from typer import Argument, Option

from dedup_assets.cli.options import Assignments, Config, Inputs
from dedup_assets.cli.terminal import say


def preview(
    inputs: Inputs,
    profiles: Annotated[
        list[str] | None, Option("--profile", metavar="NAME", help="Only this one. Can be repeated.")
    ] = None,
    config: Config = None,
    assignments: Assignments = None,
    records: Annotated[int, Option(min=2, help="The size of the sample.")] = 2000,
    show: Annotated[int, Option(min=0, help="How many removals to show for each profile.")] = 3,
) -> None:
    """Show what each profile would remove from a sample, the riskiest removals first."""
    from dedup_assets.api.preview import preview as try_profiles
    from dedup_assets.engine.execution import Observer
    from dedup_assets.settings import load_settings, parse_assignment
    from dedup_assets.settings.model import location
    from dedup_assets.settings.profiles import profile_names

    overrides = list(map(parse_assignment, assignments or []))
    settings = {name: load_settings(config, overrides, name) for name in profiles or profile_names()}
    for place, outcome in enumerate(try_profiles(list(map(location, inputs)), settings, records, Observer())):
        if not place:
            drawn = " A sample parts some copies, so a whole run removes more." * (outcome.sampled < outcome.records)
            say(f"Tried on {outcome.sampled:,} of {outcome.records:,} records.{drawn}")
        if outcome.error:
            say(f"\n{outcome.profile}: cannot be applied. {outcome.error}")
            continue
        kinds = ", ".join(
            f"{count:,} {kind}" for kind, count in Counter(each.removed_by for each in outcome.removals).most_common()
        )
        share = len(outcome.removals) / outcome.sampled
        risky = sum(bool(each.differs_in) for each in outcome.removals)
        details = f" ({kinds}); {risky:,} differ in numbers or negations" if kinds else ""
        say(f"\n{outcome.profile}: removes {len(outcome.removals):,}, or {share:.1%}{details}")
        for each in outcome.removals[:show]:
            differs = f", differs in {' and '.join(each.differs_in)}" if each.differs_in else ""
            say(
                f"  {each.id!r} for {each.canonical_id!r}: {each.removed_by}, similarity {each.similarity:.2f}{differs}"
            )
            if each.own_words:
                say(f"    words of its own ({each.own_words:,}): {each.own_text[:100]}")


def profile(name: Annotated[str | None, Argument(metavar="[NAME]", help="Without it, list them all.")] = None) -> None:
    """Print a profile, as TOML that can be copied into a settings file."""
    from dedup_assets.settings.profiles import profile_names, profile_text

    listing = (f"{each:12}{profile_text(each).splitlines()[0].removeprefix('# ')}" for each in profile_names())
    say(profile_text(name).rstrip() if name else "\n".join(listing))
