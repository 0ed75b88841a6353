"""Blocks of lines that recur in otherwise unrelated records of a source."""

from collections.abc import Hashable
from itertools import product

import numpy as np
import pyarrow as pa

from dedup_assets.matching.boilerplate import find_boilerplate
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.text import unit_spans
from dedup_assets.settings import Rules
from dedup_assets.stages.normalized_text import views
from dedup_assets.stages.sources import view_of
from dedup_assets.stages.step import Step, numbers
from dedup_assets.store.stage_files import Facts

_COLUMNS = ["record", "start_unit", "end_unit", "tokens", "block_key"]
_SHOWN_BLOCKS, _SHOWN_CHARACTERS = 5, 300


def _rule(rules: Rules) -> Hashable:
    return rules.boilerplate, rules.near.min_tokens


def build(step: Step) -> Facts:
    """Mark one record for each distinct text of a source, in every view."""
    groups = [group for group in step.sources.grouped(_rule) if group.rules.boilerplate.action != "off"]
    texts = numbers(step.db.run("distinct_in_source")["record"]) if groups else np.empty(0, np.int64)
    parts = [_table("", np.empty((0, len(_COLUMNS)), np.int64))]
    for (view, members), group in product(views(step).items(), groups):
        records, rules = group.of(texts[members[texts]]), group.rules
        if len(records):
            party = Party(step.collection(view), records, step.sources.codes[records])
            parts.append(
                _table(
                    view.name,
                    find_boilerplate(
                        party, rules.boilerplate.min_records, rules.near.min_tokens, step.folder, step.workers
                    ),
                )
            )
    step.db.save("boilerplate_marks", pa.concat_tables(parts))

    view = view_of(step.settings)
    facts = step.db.row("boilerplate_marks", view_name=view.name, shown=_SHOWN_BLOCKS)
    commonest = np.array(facts["commonest"] or [], np.int64).reshape(-1, 4)
    examples = step.records.take_texts(commonest[:, 1], step.workers).to_pylist()
    facts["commonest"] = []
    for (count, _, start, end), text in zip(commonest.tolist(), examples, strict=True):
        spans = unit_spans(text, view)[start:end]
        facts["commonest"].append({"records": count, "text": text[spans[0, 0] : spans[-1, 1]][:_SHOWN_CHARACTERS]})
    return facts


def _table(view: str, blocks: np.ndarray) -> pa.Table:
    return pa.table({"view_name": pa.repeat(view, len(blocks)), **dict(zip(_COLUMNS, blocks.T, strict=True))})
