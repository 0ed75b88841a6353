"""Each record's SHA-256, length and hashed tokens, after normalisation."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.history.index import FIXED_VIEW
from dedup_assets.kernels.jit import Flags
from dedup_assets.matching.alphabet import RULES_VERSION, describe_rules
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.text import Prepared, View, prepare
from dedup_assets.stages.sources import view_of
from dedup_assets.stages.step import Step
from dedup_assets.store.stage_files import Facts


def views(step: Step) -> dict[View, Flags]:
    """Say which records each view holds. Comparisons across sources and snapshots need their views for every record."""
    own = {view_of(group.rules): group.members for group in step.sources.grouped(view_of)}
    return own | dict.fromkeys([FIXED_VIEW, view_of(step.settings)], np.ones(len(step.records), np.bool_))


def build(step: Step) -> Facts:
    """Store the records in every view that is needed. The table shows each in the view of its own source."""
    records, collections = step.records, {}

    def prepared(view: View, members: Flags, number: int) -> Prepared:
        texts, wanted = (
            records.texts(records.shards[number]),
            members[records.firsts[number] : records.firsts[number + 1]],
        )
        return prepare(texts if wanted.all() else pc.if_else(wanted, texts, ""), view)

    for view, members in views(step).items():
        batches = step.workers.map(partial(prepared, view, members), range(len(records.shards)))
        collections[view] = Collection.write(step.folder / view.name, view, batches)

    parts = []
    for group in step.sources.grouped(view_of):
        collection, own = collections[view_of(group.rules)], np.flatnonzero(group.members)
        lengths = {"characters": collection.characters[own], "tokens": collection.tokens[own]}
        parts.append(pa.table({"record": own.astype(np.uint32), "sha256": collection.digest_array(own), **lengths}))
    table = pa.concat_tables(parts)
    step.db.save("normalized_text", table.sort_by("record") if len(parts) > 1 else table)
    view = view_of(step.settings)
    return {
        "records": len(table),
        "empty_records": int(np.count_nonzero(table["characters"].to_numpy() == 0)),
        "tokens": int(table["tokens"].to_numpy().sum()),
        "normalization": {"version": RULES_VERSION, "rules": describe_rules(view.fold_case, view.collapse)},
    }
