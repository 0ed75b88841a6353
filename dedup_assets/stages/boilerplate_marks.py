"""Lines and passages that recur in otherwise unrelated records of a source."""

from itertools import product

import numpy as np
import pyarrow as pa

from dedup_assets.corpus import ExactGroups, Inputs, Normalized
from dedup_assets.corpus.boilerplate import recurrence
from dedup_assets.corpus.normalized import views_needed
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.boilerplate import find_boilerplate
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.passages import describe
from dedup_assets.store.stage_files import Facts

_PLACE = dict.fromkeys(["record", "start_unit", "end_unit", "tokens"], pa.uint32())
_SCHEMA = pa.schema({"view_name": pa.string(), **_PLACE, "block_key": pa.uint64()})
_SHOWN_BLOCKS = 5


@stage("exact_groups", reads=lambda plan: plan.per_source(lambda rules: repr(recurrence(rules))))
def build(context: StageContext) -> Facts:
    """Mark one record for each distinct text of a source, in every view."""
    inputs = context.read(Inputs)
    groups = [group for group in inputs.sources.grouped(recurrence) if recurrence(group.rules)]
    texts = _distinct_in_source(context) if groups else np.empty(0, np.int64)
    parts = [_SCHEMA.empty_table()]
    for (view, members), group in product(views_needed(inputs.sources).items(), groups):
        records = group.of(texts[members[texts]])
        rule = recurrence(group.rules, view)
        if rule and len(records) >= rule.min_records:
            collection = context.read(Normalized).collection(view)
            scoped = ScopedRecords(collection, records, inputs.sources.codes[records])
            blocks = find_boilerplate(scoped, rule, context.workers)
            columns = [pa.repeat(view.name, len(blocks)), *blocks.T, *describe(collection, blocks, context.workers)]
            parts.append(pa.table(columns, schema=_SCHEMA))
    context.db.save("boilerplate_marks", pa.concat_tables(parts))

    view = context.settings.view
    facts = context.db.row("boilerplate_marks", view_name=view.name, shown=_SHOWN_BLOCKS)
    commonest = np.array(facts["commonest"] or [], np.int64).reshape(-1, 4)
    examples = zip(commonest[:, 0].tolist(), inputs.excerpts(view, commonest[:, 1:]), strict=True)
    return facts | {"commonest": [{"records": count, "text": text} for count, text in examples]}


def _distinct_in_source(context: StageContext) -> Numbers:
    """A scope can pool several sources, and boilerplate is counted in each source by itself."""
    groups = context.read(ExactGroups)
    codes = context.read(Inputs).sources.codes
    chosen = context.read(Inputs).flagged(groups.distinct)
    elsewhere = groups.in_rank_order((codes[groups.first_copy] != codes) & ~groups.is_empty)
    _, firsts = np.unique(groups.first_copy[elsewhere] << 32 | codes[elsewhere], return_index=True)
    chosen[elsewhere[firsts]] = True
    return np.flatnonzero(chosen)
