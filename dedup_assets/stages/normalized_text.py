"""Each record's SHA-256, length and hashed tokens, after normalisation."""

from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Flags
from dedup_assets.matching.collection import CHARACTERS, DIGEST, TOKENS, Collection
from dedup_assets.runtime.workers import slices
from dedup_assets.stages.sources import view_of
from dedup_assets.store.records import Records, Shard
from dedup_assets.store.stage_files import Facts
from dedup_assets.text.normalization import RULES_VERSION, describe_rules
from dedup_assets.text.tokens import Prepared, prepare
from dedup_assets.text.view import View


def views(step: StageContext) -> dict[View, Flags]:
    """Say which records each view holds. Comparisons across sources and snapshots need their views for every record."""
    own = {view_of(group.rules): group.members for group in step.sources.grouped(view_of)}
    return own | dict.fromkeys([FIXED_VIEW, view_of(step.settings)], np.ones(len(step.records), np.bool_))


def build(step: StageContext) -> Facts:
    """Store the records in every view that is needed. The table shows each in the view of its own source."""
    records, collections = step.records, {}
    for view, members in views(step).items():
        tasks = [
            (shard, members[first:][: shard.count])
            for shard, first in zip(records.shards, records.firsts, strict=False)
        ]
        prepared = step.workers.spread(partial(_prepared, records, view), tasks)
        collections[view] = Collection.write(step.folder / view.name, view, prepared)
    own = [(group.members, collections[view_of(group.rules)]) for group in step.sources.grouped(view_of)]
    facts = Counter(records=len(records))

    def summarized(rows: slice) -> pa.RecordBatch:
        shown = own[0][1].summary[rows]
        for members, collection in own[1:]:
            shown = np.where(members[rows, None], collection.summary[rows], shown)
        digests, characters, tokens = (np.ascontiguousarray(shown[:, each]) for each in (DIGEST, CHARACTERS, TOKENS))
        facts.update(empty_records=int(np.count_nonzero(characters == 0)), tokens=int(tokens.sum()))
        columns = {
            "record": np.arange(rows.start, rows.stop, dtype=np.uint32),
            "sha256": pa.Array.from_buffers(pa.binary(32), len(digests), [None, pa.py_buffer(digests)]),
        }
        return pa.record_batch(columns | {"characters": characters, "tokens": tokens})

    step.db.save("normalized_text", map(summarized, slices(len(records))), sha256="uncompressed")
    view = view_of(step.settings)
    return {
        **facts,
        "normalization": {"version": RULES_VERSION, "rules": describe_rules(view.fold_case, view.collapse)},
    }


def _prepared(records: Records, view: View, task: tuple[Shard, Flags]) -> Prepared:
    texts, wanted = records.texts(task[0]), task[1]
    return prepare(texts if wanted.all() else pc.if_else(wanted, texts, ""), view)
