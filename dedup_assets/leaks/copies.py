"""Training texts that are, as a whole, copies of evaluation items."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.corpus import Inputs, SnapshotTexts
from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Numbers
from dedup_assets.leaks.items import Items
from dedup_assets.rules.pair_rule import PairRule

COPY = pa.schema({"record": pa.uint32(), "item": pa.uint32(), "layer": pa.large_string(), "score": pa.float64()})


def find_copies(context: StageContext, records: Numbers) -> pa.Table:
    """Return, for each record and evaluation set, the most similar item that it is a copy of by its source's rule."""
    texts = SnapshotTexts(context)
    items = context.read(Items)
    sets = items.table["eval_set"]
    by_id = pc.sort_indices(items.table, [("eval_id", "ascending")]).to_numpy().astype(np.int64)
    parts = [COPY.empty_table()]
    for group in context.read(Inputs).sources.grouped():
        rule = PairRule.of(group.rules, "leak")
        scoped = rule.entered(texts, group.of(records))
        for name in sets.unique():
            theirs = rule.entered(items.texts, by_id[pc.equal(sets, name).to_numpy()[by_id]])
            same = rule.same_texts(texts, scoped, items.texts, theirs)
            near = rule.near_copies(texts, scoped.where(~np.isin(scoped.records, same.records)), items.texts, theirs)
            for layer, found in ("exact", same), ("near", near):
                columns = [found.records, found.partners, pa.repeat(layer, len(found.records)), found.similarities]
                parts.append(pa.table(columns, schema=COPY))
    return pa.concat_tables(parts)
