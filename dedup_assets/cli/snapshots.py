"""The commands on a whole output folder or project: ui, backfill, lookup, counts and forget."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option, Typer

from dedup_assets.cli.options import Inputs, ProjectPath, new_parquet
from dedup_assets.cli.terminal import complain, exit_status, say
from dedup_assets.errors import DedupError

app = Typer()


@app.command()
def ui(path: ProjectPath, port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000) -> None:
    """Start the Dagster UI, with the daemon that runs the sensor and the schedule."""
    from dedup_assets.api.project import Project
    from dedup_assets.orchestration.launch import serve

    serve(Project.open(path), port, say)


@app.command()
def backfill(
    path: ProjectPath,
    snapshots: Annotated[
        list[str] | None, Option("--snapshot", metavar="NAME", help="Only this one. Can be repeated.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what is due.")] = False,
) -> None:
    """Run the snapshots that are missing, failed or stale, earliest first, until all are current."""
    from dedup_assets.api.backfill import backfill
    from dedup_assets.api.project import Project
    from dedup_assets.cli.progress import terminal

    worst = 0
    with terminal() as observer:
        for error in backfill(Project.open(path), snapshots or [], dry_run, observer):
            status = exit_status(error)
            if status is None:
                raise error
            complain(error)
            worst = max(worst, status)
    raise Exit(worst)


@app.command()
def lookup(
    path: ProjectPath,
    inputs: Inputs,
    method: Annotated[Literal["minhash", "simhash"], Option(help="How near copies are found.")] = "minhash",
    threshold: Annotated[float | None, Option(help="The least similarity. By default, each snapshot's own.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="columns.text, columns.id or input.*.")
    ] = None,
) -> None:
    """Check records against everything stored. Prints a JSON line for each verified match."""
    from dedup_assets.api.lookup import Lookup
    from dedup_assets.api.project import Project
    from dedup_assets.settings import parse_assignment

    overrides = list(map(parse_assignment, assignments or []))
    for matches in Lookup(Project.open(path).output.root).find_files(inputs, overrides, method, threshold):
        print("".join(json.dumps(match) + "\n" for match in matches.iter_rows(named=True)), end="")


@app.command()
def counts(path: ProjectPath, out: Annotated[Path, Option(metavar="FILE", help="A new Parquet file.")]) -> None:
    """Sum every kept record's copies across snapshots."""
    from dedup_assets.api.counts import copy_counts
    from dedup_assets.api.project import Project
    from dedup_assets.store.records import write_parquet

    out = new_parquet(out)
    table = copy_counts(Project.open(path).output.root)
    write_parquet(out, table.to_arrow())
    first = table.filter("is_first")
    say(f"{len(first):,} records stand for {first['total_copy_count'].sum():,} across all snapshots. Written: {out}")


@app.command()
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
    from dedup_assets.api.forget import ForgetRequest, forget
    from dedup_assets.api.project import Project
    from dedup_assets.cli.progress import terminal
    from dedup_assets.orchestration.erasure import erase_runs

    conditions = [each.partition("=") for each in where or []]
    if not (ids or where or snapshot) or not all(equals for _, equals, _ in conditions):
        raise DedupError(
            "Say what to forget: --id ID, --where COLUMN=VALUE, or --snapshot NAME alone for a whole snapshot."
        )
    values = {name: value for name, _, value in conditions}
    if len(values) < len(conditions):
        raise DedupError("A record cannot have two values in one column. Forget one value at a time.")
    with terminal() as observer:
        forget(Project.open(path).output, ForgetRequest(ids or [], values, snapshot), dry_run, erase_runs, observer)
