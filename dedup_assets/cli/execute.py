"""Carrying out a planned job for a command."""

import gc

from dedup_assets.checks import suite_process
from dedup_assets.cli.progress import progress_bars
from dedup_assets.cli.summary import summarize
from dedup_assets.cli.terminal import say
from dedup_assets.engine.execution import tidy
from dedup_assets.engine.pipeline import is_current
from dedup_assets.engine.plan import Plan
from dedup_assets.readers.discovery import short_path
from dedup_assets.store.files import read_json
from dedup_assets.store.published import PAGE


def execute(plan: Plan) -> None:
    """Materialize a snapshot unless it is current, and print the summary. The caller holds the output folder's lock."""
    link, verdicts, current = plan.output.link(plan.snapshot), {}, is_current(plan)
    if current:
        tidy(plan)
    else:
        suite_process.start()
        from dedup_assets.orchestration.launch import materialize

        gc.freeze()  # what the imports made need never be searched for garbage
        with progress_bars() as observer:
            materialize(plan, observer)
        verdicts = observer.verdicts
    say(summarize(read_json(link / "report.json"), verdicts))
    say(f"Up to date, so nothing was run: {short_path(link)}" if current else f"Published: {short_path(link)}")
    say(f"To review it, open {short_path(link / PAGE)}")
