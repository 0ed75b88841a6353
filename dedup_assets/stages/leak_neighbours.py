"""Stretches of training text that may be an evaluation item in other words."""

import math

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.engine.context import StageContext, table_of
from dedup_assets.engine.plan import Plan
from dedup_assets.leaks.fields import MANY_ITEMS
from dedup_assets.leaks.paraphrases import WORTH_JUDGING, ParaphraseSearch, window_size, windows
from dedup_assets.runtime.workers import batches
from dedup_assets.semantic.vectors import owner_of, pooled
from dedup_assets.stages.leak_overlaps import fields_of, items_of
from dedup_assets.stages.meaning import cached_model
from dedup_assets.store.stage_files import Facts

_NEIGHBOUR = pa.schema(
    {
        **dict.fromkeys(["record", "field", "start_character", "end_character"], pa.uint32()),
        "cosine": pa.float64(),
        "score": pa.float64(),
        "passage": pa.large_string(),
    }
)
_NEAREST = pa.schema({"field": pa.uint32(), "cosine": pa.float64()})
_BATCH_CHARACTERS = 1 << 19


def revision(plan: Plan) -> str | None:
    """Identify the model, if this stage uses one."""
    model = plan.models.get((plan.settings.semantic.model, plan.settings.semantic.prefix))
    return f"{model.name}@{model.revision}" if model and plan.settings.decontam.by_meaning else None


def build(step: StageContext) -> Facts:
    """Embed every distinct training text in windows of about an item's length."""
    wanted = step.settings.decontam.by_meaning and len(items_of(step))
    rows, nearest, embedded = _search(step) if wanted else ([], [], 0)
    step.db.save("leak_neighbours", table_of(rows, _NEIGHBOUR))
    step.db.save("nearest_to_fields", table_of(nearest, _NEAREST))
    return {"windows": embedded, "candidates": len(rows)}


def _search(step: StageContext) -> tuple[list[tuple[object, ...]], list[tuple[int, float]], int]:
    fields, items, read = fields_of(step), items_of(step), step.reader(step.settings)
    chosen = np.flatnonzero(fields.searchable & (fields.items < MANY_ITEMS))
    if not len(chosen):
        return [], [], 0
    model = cached_model(step, step.settings, step.plan.output.vectors)
    texts, firsts = (
        fields.texts.take(chosen).to_pylist(),
        fields.owners.group_by("field").min().sort("field")["item"].to_numpy()[chosen],
    )
    owners = list(map(owner_of, items["text"].take(firsts).to_pylist()))
    search = ParaphraseSearch(
        texts, firsts, lambda texts, owners: pooled(model.embed(texts, owners, step.workers)), owners
    )
    lengths = pl.DataFrame({"set": items["eval_set"].take(firsts), "length": list(map(len, texts))})
    sizes = sorted({window_size(each["length"].to_numpy()) for each in lengths.partition_by("set")})

    embedded = 0
    for batch in batches(step.column("normalized_text", "characters")[step.distinct] + 64, _BATCH_CHARACTERS):
        spans, passages, owners = [], [], []
        for record in step.distinct[batch].tolist():
            text = read(record).text
            own = sorted({span for size in sizes for span in windows(text, size)})
            spans += [(record, start, end) for start, end in own]
            passages += [text[start:end] for start, end in own]
            owners += [owner_of(text)] * len(own)
        if spans:
            search.add(np.array(spans), passages, pooled(model.embed(passages, owners, step.workers)))
        embedded += len(spans)

    best: dict[tuple[int, int], tuple[float, tuple[object, ...]]] = {}
    for each in search.candidates:
        passage = read(each.record).text[each.start : each.end]
        odds = search.odds(each, passage)
        if odds > best.get((each.record, each.field), (WORTH_JUDGING,))[0]:
            row = (
                each.record,
                chosen[each.field],
                each.start,
                each.end,
                min(each.cosine, 1),
                round(1 / (1 + math.exp(-odds)), 4),
                passage,
            )
            best[each.record, each.field] = odds, row
    nearest = [
        (int(field), min(float(cosine), 1)) for field, cosine in zip(chosen, search.nearest_cosines, strict=True)
    ]
    return [row for _, row in best.values()], nearest if embedded else [], embedded
