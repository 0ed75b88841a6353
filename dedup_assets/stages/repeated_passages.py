"""Stretches of text that occur more than once among the survivors, in any source."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.passages import Windows, describe, windows_of
from dedup_assets.stages.sources import window_of
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema(
    {**dict.fromkeys(["record", "start_unit", "end_unit", "tokens"], pa.uint32()), "passage_key": pa.uint64()}
)


def build(step: StageContext) -> Facts:
    """Mark every occurrence."""
    parts = [_SCHEMA.empty_table()]
    wanted = step.sources.where(lambda rules: window_of(rules) is not None).any()
    for windows in searches(step, _surviving(step)) if wanted else []:
        spans = windows.passages()
        tokens, keys = describe(windows.scoped.collection, spans, step.workers)
        long = tokens >= windows.layout.window  # in a script without spaces, a window is half as many tokens
        parts.append(
            pa.table(
                [*spans[long].T, tokens[long], keys[long]],
                schema=_SCHEMA,
            )
        )
    table = pa.concat_tables(parts).sort_by("record")
    step.db.save("repeated_passages", table)
    return {"marks": len(table)}


def _surviving(step: StageContext) -> Numbers:
    stays = np.concatenate([part[0].to_numpy() > 0 for part in step.db.stream("survivors", "copy_count")])
    return step.in_rank_order(stays & ~step.flags("is_evaluation"))


def searches(step: StageContext, records: Numbers) -> Iterator[Windows]:
    """Prepare a search for each least length that sources ask for. `records` are in rank order."""
    for group in step.sources.grouped(window_of):
        if (window := window_of(group.rules)) and len(own := group.of(records)):
            with windows_of(ScopedRecords.unscoped(step.collection(FIXED_VIEW), own), window, step.workers) as windows:
                yield windows
