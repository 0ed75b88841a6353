"""Lines and passages that recur in otherwise unrelated records of a source."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa

from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.boilerplate import Recurrence, find_boilerplate
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.passages import describe
from dedup_assets.settings import Rules
from dedup_assets.stages.normalized_text import views
from dedup_assets.stages.sources import view_of, window_of
from dedup_assets.store.stage_files import Facts
from dedup_assets.text.spans import locate
from dedup_assets.text.view import View

_SCHEMA = pa.schema(
    {
        "view_name": pa.string(),
        **dict.fromkeys(["record", "start_unit", "end_unit", "tokens"], pa.uint32()),
        "block_key": pa.uint64(),
    }
)
_SHOWN_BLOCKS = 5
SHOWN_CHARACTERS = 300


def recurrence(rules: Rules) -> Recurrence | None:
    """Return what makes text boilerplate under some rules, if anything does."""
    return (
        None
        if rules.boilerplate.action == "off"
        else Recurrence(rules.boilerplate.min_records, rules.near.min_tokens, window_of(rules))
    )


def build(step: StageContext) -> Facts:
    """Mark one record for each distinct text of a source, in every view."""
    groups = [(rule, group) for group in step.sources.grouped(recurrence) if (rule := recurrence(group.rules))]
    texts = _distinct_in_source(step) if groups else np.empty(0, np.int64)
    parts = [_SCHEMA.empty_table()]
    for (view, members), (rule, group) in product(views(step).items(), groups):
        records = group.of(texts[members[texts]])
        if len(records) >= rule.min_records:
            # Passages are counted in tokens, which a view of characters does not have.
            own = replace(rule, window=None) if view.unit == "char" else rule
            party = ScopedRecords(step.collection(view), records, step.sources.codes[records])
            blocks = find_boilerplate(party, own, step.workers)
            columns = [pa.repeat(view.name, len(blocks)), *blocks.T, *describe(party.collection, blocks, step.workers)]
            parts.append(pa.table(columns, schema=_SCHEMA))
    step.db.save("boilerplate_marks", pa.concat_tables(parts))

    view = view_of(step.settings)
    facts = step.db.row("boilerplate_marks", view_name=view.name, shown=_SHOWN_BLOCKS)
    commonest = np.array(facts["commonest"] or [], np.int64).reshape(-1, 4)
    examples = excerpts(step, view, commonest[:, 1:])
    return facts | {
        "commonest": [
            {"records": count, "text": text} for count, text in zip(commonest[:, 0].tolist(), examples, strict=True)
        ]
    }


def _distinct_in_source(step: StageContext) -> Numbers:
    """A scope can pool several sources, and boilerplate is counted in each source by itself."""
    firsts, codes = step.column("exact_groups", "first_copy"), step.sources.codes
    chosen, elsewhere = (
        step.flagged(step.distinct),
        step.in_rank_order((codes[firsts] != codes) & ~step.flags("is_empty")),
    )
    chosen[elsewhere[np.unique(firsts[elsewhere] << 32 | codes[elsewhere], return_index=True)[1]]] = True
    return np.flatnonzero(chosen)


def excerpts(step: StageContext, view: View, spans: np.ndarray) -> list[str]:
    """Return the start of the original text of each row of record, start and end."""
    texts = step.records.take_texts(spans[:, 0], step.workers)
    places = locate(texts, view, np.column_stack([np.arange(len(spans)), spans[:, 1:]]))
    return [text[start:end][:SHOWN_CHARACTERS] for text, (start, end) in zip(texts.to_pylist(), places, strict=True)]
