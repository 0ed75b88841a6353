"""dedup forget"""

import shlex
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from typer import Option

from dedup_assets.cli.options import ProjectPath
from dedup_assets.cli.terminal import say
from dedup_assets.errors import DedupError, ImpossibleSplitError

_IDS_TRIED = 3


def forget(
    path: ProjectPath,
    ids: Annotated[list[str] | None, Option("--id", metavar="ID", help="A record's id. Can be repeated.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Records with this value. If repeated, with all of them.")
    ] = None,
    snapshot: Annotated[
        str | None, Option(metavar="NAME", help="Look only there. Alone, forget that whole snapshot.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the records.")] = False,
) -> None:
    """Take records or a snapshot out of every store, index and report, and bring back the copies they had replaced."""
    from dedup_assets.api.forget import Request, clear_away, next_rerun, prepare, require_models
    from dedup_assets.api.project import Project
    from dedup_assets.cli.execute import execute
    from dedup_assets.engine.plan import plan_from_store
    from dedup_assets.orchestration.erasure import erase_runs
    from dedup_assets.settings.model import Split
    from dedup_assets.store.records import FILE

    conditions = [each.partition("=") for each in where or []]
    if not (ids or where or snapshot) or not all(equals for _, equals, _ in conditions):
        raise DedupError(
            "Say what to forget: --id ID, --where COLUMN=VALUE, or --snapshot NAME alone for a whole snapshot."
        )
    if len({name for name, _, _ in conditions}) < len(conditions):
        raise DedupError("A record cannot have two values in one column. Forget one value at a time.")
    output = Project.open(path).output

    def carry_out() -> bool:
        """Finish whatever has been asked for, also by a command that was killed."""
        clear_away(output)
        first = name = next_rerun(output)
        while name:
            say(f"\nSnapshot {name}")
            plan = plan_from_store(output, name)
            try:
                execute(plan)
            except ImpossibleSplitError as error:
                say(f"Its split is dropped. {error}")
                execute(replace(plan, settings=plan.settings.model_copy(update={"split": Split()}), split_lasts=False))
            name = next_rerun(output)
        return first is not None

    def advice(missing: list[str]) -> str:
        """Pages, chapters and messages have ids of their own, and share only their file."""
        with suppress(DedupError):  # no snapshot has that column
            for name in missing[:_IDS_TRIED]:
                if prepare(output, Request([], {FILE: name}, snapshot)).chosen:
                    return f" For all parts of that file, use --where {shlex.quote(f'{FILE}={name}')}"
        return ""

    with output.locked():
        require_models(output)
        resumed = not dry_run and carry_out()
        found = prepare(output, Request(ids or [], {name: value for name, _, value in conditions}, snapshot))
        if not found.chosen and not resumed:
            raise DedupError(f"No stored record matches, so nothing was forgotten.{advice(found.missing)}")
        lines = [
            f"{len(chosen.numbers):,} of {len(chosen.records):,} records in {name}"
            for name, chosen in found.chosen.items()
        ]
        if not dry_run:
            erase_runs(output, found.chosen, found.ids, found.emptied)
            found.record()
            carry_out()
    say(f"\n{'Would forget' if dry_run else 'Forgotten'}: {'; '.join(lines) or 'what was asked for before'}.")
    if found.missing:
        say(f"No record has the id: {', '.join(found.missing)}.{advice(found.missing)}", aside=True)
    say("Input files, and anything that you saved or exported yourself, are not touched.")
