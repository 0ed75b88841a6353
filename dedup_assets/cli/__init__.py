"""The `dedup` command. Commands import what they need when they run, so that help and mistakes are answered at once."""

import gc
import io
import logging
import os
import sys

import typer

from dedup_assets.cli import choosing, reviewing, running, snapshots
from dedup_assets.cli.terminal import Notices, complain, exit_status

app = typer.Typer(
    help="Remove duplicates and evaluation leaks from text corpora, with every removal verified.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (running, reviewing, choosing, snapshots):
    app.add_typer(commands.app)


def main() -> None:
    """Exit 0 when done, 1 when a check failed, 2 on bad input or settings."""
    gc.set_threshold(2_000_000)  # imports make millions of objects that are never garbage
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "1000")  # Arrow then reuses one shard's memory for the next
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # its idle threads would otherwise spin
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' names need not fit the terminal's encoding
    logger = logging.getLogger("dedup_assets")
    logger.addHandler(Notices())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app()
    except Exception as error:
        if isinstance(error, RuntimeError) and str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
            sys.exit(130)
        status = exit_status(error)
        if status is None:
            raise
        complain(error)
        sys.exit(status)
    finally:
        gc.freeze()  # spares the interpreter a full collection on its way out
