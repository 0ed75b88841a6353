"""Stretches of training text that may be an evaluation item in other words."""

import math

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.corpus import ExactGroups, Inputs, Normalized
from dedup_assets.corpus.vectors import Embedders
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.kernels.jit import Numbers
from dedup_assets.leaks.fields import MANY_ITEMS
from dedup_assets.leaks.items import Items, leak_model
from dedup_assets.leaks.paraphrases import WORTH_JUDGING, ParaphraseSearch, window_size, windows
from dedup_assets.runtime.workers import batches
from dedup_assets.semantic.vectors import owner_of, pooled
from dedup_assets.store.database import table_of
from dedup_assets.store.stage_files import Facts

_PLACE = dict.fromkeys(["record", "field", "start_character", "end_character"], pa.uint32())
_NEIGHBOUR = pa.schema({**_PLACE, "cosine": pa.float64(), "score": pa.float64(), "passage": pa.large_string()})
_NEAREST = pa.schema({"field": pa.uint32(), "cosine": pa.float64()})
_BATCH_CHARACTERS = 1 << 19


@stage("exact_groups", "evaluation_items", reads=leak_model)
def build(context: StageContext) -> Facts:
    """Embed every distinct training text in windows of about an item's length."""
    items = context.read(Items)
    neighbours, nearest = _NEIGHBOUR.empty_table(), _NEAREST.empty_table()
    fields = np.empty(0, np.int64)
    embedded = 0
    if context.settings.decontam.by_meaning and len(items.table):
        fields = np.flatnonzero(items.fields.searchable & (items.fields.items < MANY_ITEMS))
    if len(fields):
        search, embedded = _search(context, fields)
        neighbours = _best_windows(context, search, fields)
        if embedded:
            nearest = pa.table([fields, search.nearest_cosines.clip(max=1)], schema=_NEAREST)
    context.db.save("leak_neighbours", neighbours)
    context.db.save("nearest_to_fields", nearest)
    return {"windows": embedded, "candidates": len(neighbours)}


def _search(context: StageContext, fields: Numbers) -> tuple[ParaphraseSearch, int]:
    """Return the search once it has seen all the windows, and their number."""
    items = context.read(Items)
    model = context.read(Embedders).of(context.settings)
    texts = items.fields.texts.take(fields).to_pylist()
    firsts = items.fields.owners.group_by("field").min().sort("field")["item"].to_numpy()[fields]
    owners = list(map(owner_of, items.table["text"].take(firsts).to_pylist()))
    search = ParaphraseSearch(texts, firsts, lambda own, by: pooled(model.embed(own, by, context.workers)), owners)
    lengths = pl.DataFrame({"set": items.table["eval_set"].take(firsts), "length": list(map(len, texts))})
    sizes = sorted({window_size(each["length"].to_numpy()) for each in lengths.partition_by("set")})

    distinct = context.read(ExactGroups).distinct
    embedded = 0
    for batch in batches(context.read(Normalized).characters[distinct] + 64, _BATCH_CHARACTERS):
        spans, passages, owners = [], [], []
        for record in distinct[batch].tolist():
            text = context.read(Inputs).texts[record]
            own = sorted({span for size in sizes for span in windows(text, size)})
            spans += [(record, start, end) for start, end in own]
            passages += [text[start:end] for start, end in own]
            owners += [owner_of(text)] * len(own)
        if spans:
            search.add(np.array(spans), passages, pooled(model.embed(passages, owners, context.workers)))
        embedded += len(spans)
    return search, embedded


def _best_windows(context: StageContext, search: ParaphraseSearch, fields: Numbers) -> pa.Table:
    """Give each record and field the likeliest window, if that is worth judging."""
    best_odds: dict[tuple[int, int], float] = {}
    rows = {}
    for each in search.candidates:
        key = each.record, int(fields[each.field])
        passage = context.read(Inputs).texts[each.record][each.start : each.end]
        odds = search.odds(each, passage)
        if odds > best_odds.get(key, WORTH_JUDGING):
            best_odds[key] = odds
            rows[key] = (*key, each.start, each.end, min(each.cosine, 1), round(1 / (1 + math.exp(-odds)), 4), passage)
    return table_of(list(rows.values()), _NEIGHBOUR)
