"""dedup backfill"""

from typing import Annotated

from typer import Exit, Option

from dedup_assets.cli.options import ProjectPath
from dedup_assets.cli.terminal import complain, exit_status, say
from dedup_assets.errors import DedupError


def backfill(
    path: ProjectPath,
    snapshots: Annotated[
        list[str] | None, Option("--snapshot", metavar="NAME", help="Only this one. Can be repeated.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what is due.")] = False,
) -> None:
    """Run the snapshots that are missing, failed or stale, earliest first, until all are current."""
    from dedup_assets.api.project import Project
    from dedup_assets.cli.execute import execute

    project = Project.open(path)
    for name, reason in project.unfinished(settling=False).items():
        say(f"{name} is left for later: {reason}.")
    known = project.snapshots(settling=False)
    if unknown := set(snapshots or []) - set(known):
        raise DedupError(
            f"There is no complete snapshot {', '.join(sorted(unknown))}. There are: {', '.join(known) or 'none'}"
        )
    names, failures = [name for name in known if not snapshots or name in snapshots], {}
    if dry_run:
        say("\n".join(f"{name}: {due.reason if (due := project.due(name)) else 'current'}" for name in names))
        return
    # A snapshot's evaluation records can make an earlier one stale, which takes another round.
    while due_now := [name for name in names if name not in failures and project.due(name)]:
        for name in due_now:
            say(f"\nSnapshot {name}")
            try:
                with project.output.locked():
                    execute(project.plan(name))
            except Exception as error:
                failures[name] = exit_status(error) or 0
                if not failures[name]:
                    raise
                complain(error)
    say(
        f"\nFailed: {', '.join(failures)}"
        if failures
        else f"Current: {', '.join(names) or 'there are no snapshots yet'}"
    )
    raise Exit(max(failures.values(), default=0))
