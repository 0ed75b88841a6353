"""For each distinct text, the larger ones that may hold it. A new threshold for near copies reuses this."""

import numpy as np
import pyarrow as pa

from dedup_assets.corpus import ExactGroups, Inputs, SnapshotTexts
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.matching.containment import likely_holders
from dedup_assets.matching.minhash import is_long_enough
from dedup_assets.rules.containment import containment_search
from dedup_assets.rules.pair_rule import PairRule
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema({"record": pa.uint32(), "holder": pa.uint32()})


@stage("boilerplate_marks", reads=lambda plan: plan.per_source(containment_search), version=4)
def build(context: StageContext) -> Facts:
    """Search within each scope."""
    texts = SnapshotTexts(context)
    groups = context.read(ExactGroups)
    parts = [_SCHEMA.empty_table()]
    for group in context.read(Inputs).sources.grouped(containment_search):
        if name := containment_search(group.rules):
            rule = PairRule.of(group.rules, "remove", "contained")
            records = group.of(groups.distinct)
            records = records[is_long_enough(texts.collection(rule.view), slice(None), rule.scheme)[records]]
            found = likely_holders(rule.entered(texts, records, groups.holding_scope), rule.test, context.workers)
            np.savez(context.folder / f"{name}.npz", **vars(found))
            parts.append(pa.table([found.records[rows] for rows in np.divmod(found.pairs, 1 << 32)], schema=_SCHEMA))
    table = pa.concat_tables(parts)
    context.db.save("containment_candidates", table)
    return {"pairs": len(table)}
