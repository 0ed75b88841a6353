"""Stretches of text that occur more than once among the survivors, in any source."""

import numpy as np
import pyarrow as pa

from dedup_assets.corpus import ExactGroups, Inputs
from dedup_assets.corpus.passages import passage_searches
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.matching.passages import describe
from dedup_assets.store.stage_files import Facts

_PLACE = dict.fromkeys(["record", "start_unit", "end_unit", "tokens"], pa.uint32())
_SCHEMA = pa.schema({**_PLACE, "passage_key": pa.uint64()})


@stage("survivors", reads=lambda plan: plan.per_source(lambda rules: rules.passage_window))
def build(context: StageContext) -> Facts:
    """Mark every occurrence."""
    parts = [_SCHEMA.empty_table()]
    if context.read(Inputs).sources.where(lambda rules: rules.passage_window is not None).any():
        groups = context.read(ExactGroups)
        stays = np.concatenate([part[0].to_numpy() > 0 for part in context.db.stream("survivors", "copy_count")])
        for windows in passage_searches(context, groups.in_rank_order(stays & ~groups.is_evaluation)):
            spans = windows.passages()
            tokens, keys = describe(windows.scoped.collection, spans, context.workers)
            long = tokens >= windows.layout.window  # in a script without spaces, a window is half as many tokens
            parts.append(pa.table([*spans[long].T, tokens[long], keys[long]], schema=_SCHEMA))
    table = pa.concat_tables(parts).sort_by("record")
    context.db.save("repeated_passages", table)
    return {"marks": len(table)}
