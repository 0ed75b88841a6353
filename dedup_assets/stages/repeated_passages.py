"""Stretches of text that occur more than once among the survivors, in any source."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dedup_assets.history.index import FIXED_VIEW
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.passages import Windows, describe, united, windows_of
from dedup_assets.matching.spans import locate
from dedup_assets.matching.text import View
from dedup_assets.stages.sources import window_of
from dedup_assets.stages.step import Step, numbers
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema(
    {**dict.fromkeys(["record", "start_character", "end_character", "tokens"], pa.uint32()), "passage_key": pa.uint64()}
)


def build(step: Step) -> Facts:
    """Mark every occurrence."""
    parts = [_SCHEMA.empty_table()]
    for windows in searches(step, numbers(step.db.run("surviving_texts")["record"])):
        spans = united(windows.recurring())
        tokens, keys = describe(windows.collection, spans, step.workers)
        long = tokens >= windows.layout.window  # in a script without spaces, a window is half as many tokens
        parts.append(
            pa.table(
                [spans[long, 0], *characters_of(step, FIXED_VIEW, spans[long]).T, tokens[long], keys[long]],
                schema=_SCHEMA,
            )
        )
    table = pa.concat_tables(parts)
    step.db.save("repeated_passages", table)
    return {"marks": len(table)}


def searches(step: Step, records: Numbers) -> Iterator[Windows]:
    """Prepare a search for each least length that sources ask for. `records` are in rank order."""
    for group in step.sources.grouped(window_of):
        if (window := window_of(group.rules)) and len(own := group.of(records)):
            with windows_of(
                Party.unscoped(step.collection(FIXED_VIEW), own), window, step.folder, step.workers
            ) as windows:
                yield windows


def characters_of(step: Step, view: View, spans: Numbers) -> Numbers:
    """Turn rows of record, first unit and end unit into rows of first and end character of the original text."""
    records, order, found = step.records, spans[:, 0].argsort(kind="stable"), np.empty((len(spans), 2), np.int64)
    cuts = spans[order, 0].searchsorted(records.firsts)

    def fill(number: int) -> None:
        rows = order[cuts[number] : cuts[number + 1]]
        wanted, places = np.unique(spans[rows, 0] - records.firsts[number], return_inverse=True)
        texts = records.texts(records.shards[number]).take(wanted)
        found[rows] = locate(texts, view, np.column_stack([places, spans[rows, 1:3]]))

    step.workers.run(fill, np.flatnonzero(np.diff(cuts)).tolist())
    return found
