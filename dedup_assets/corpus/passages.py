"""The search for repeated passages, under each source's rules."""

from collections.abc import Iterator

from dedup_assets.corpus import Inputs, Normalized
from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.passages import Windows, windows_of


def passage_searches(context: StageContext, records: Numbers) -> Iterator[Windows]:
    """Prepare a search for each least length that sources ask for. `records` are in rank order."""
    for group in context.read(Inputs).sources.grouped(lambda rules: rules.passage_window):
        own = group.of(records)
        if group.rules.passage_window and len(own):
            scoped = ScopedRecords.unscoped(context.read(Normalized).collection(), own)
            with windows_of(scoped, group.rules.passage_window, context.workers) as windows:
                yield windows
