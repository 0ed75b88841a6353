"""Training texts that are, as a whole, copies of evaluation items."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Numbers
from dedup_assets.kernels.overlap import LEAK
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.clustering import Conditions, Matches, near_copies
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.copies import exact_copies
from dedup_assets.matching.minhash import index_bands
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.settings import Rules
from dedup_assets.stages.leak_overlaps import items_of
from dedup_assets.stages.sources import matching_rule, test_of, view_of

COPY = pa.schema({"record": pa.uint32(), "item": pa.uint32(), "layer": pa.large_string(), "score": pa.float64()})


def find_copies(step: StageContext, records: Numbers) -> pa.Table:
    """Return, for each record and evaluation set, the most similar item that it is a copy of by its source's rule."""
    parts = [COPY.empty_table()]
    for group in step.sources.grouped(matching_rule):
        for layer, found in _copies(step, group.rules, group.of(records), items_of(step)):
            columns = [found.records, found.partners, pa.repeat(layer, len(found.records)), found.similarities]
            parts.append(pa.table(columns, schema=COPY))
    return pa.concat_tables(parts)


def _copies(step: StageContext, rules: Rules, records: Numbers, items: pa.Table) -> Iterator[tuple[str, Matches]]:
    view, scheme, workers = view_of(rules), rules.near.scheme, step.workers
    prepared = step.once(
        ("items", view), lambda: Collection.of_texts(items["text"].combine_chunks(), view, step.folder, workers)
    )
    party, test = (
        ScopedRecords.unscoped(step.marked(view), records),
        test_of(rules)._replace(kind=LEAK, own_floor=rules.near.min_tokens),
    )
    tests, read = replace(step.second_tests(rules), removing=False), step.reader(rules)

    def pair_filter(record: int, item: int) -> bool:
        return tests.passes(read(record), ComparedText(items["text"][item].as_py(), view.fold_case))

    conditions = Conditions(pair_filter if tests.any else None, exhaustive=True)
    by_id = pc.sort_indices(items, [("eval_id", "ascending")]).to_numpy().astype(np.int64)
    for name in items["eval_set"].unique():
        outside = ScopedRecords.unscoped(prepared, by_id[pc.equal(items["eval_set"], name).to_numpy()[by_id]])
        same = exact_copies(party, outside, step.workers)
        yield "exact", same
        if rules.near.action != "off":
            rest, theirs = (
                party.where(~np.isin(records, same.records)),
                index_bands(prepared, outside.records, scheme, workers),
            )
            yield "near", near_copies(rest, step.band_index(view, scheme), outside, theirs, test, workers, conditions)
