"""For each distinct text, the larger ones that may hold it.

This does not wait for clustering, so a new threshold reuses it.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dedup_assets.corpus.stored_index import FIXED_SCHEME, FIXED_VIEW
from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Flags
from dedup_assets.kernels.overlap import CONTAINED, Test
from dedup_assets.matching.bands import Scheme
from dedup_assets.matching.containment import Holders, likely_holders
from dedup_assets.matching.minhash import is_long_enough
from dedup_assets.settings import Rules
from dedup_assets.stages.sources import view_of
from dedup_assets.store.files import fingerprint
from dedup_assets.store.stage_files import Facts
from dedup_assets.text.view import View

_SCHEMA = pa.schema({"record": pa.uint32(), "holder": pa.uint32()})


@dataclass(frozen=True)
class ContainmentRule:
    """How containment is judged. Of `scheme`, only the shingle's width and the least length count."""

    view: View
    scheme: Scheme
    test: Test

    @classmethod
    def of(cls, rules: Rules) -> "ContainmentRule":
        """A long text has nearly every short run of characters, so containment is always judged on words."""
        view, least = view_of(rules), rules.near.min_tokens
        view, width = (FIXED_VIEW, FIXED_SCHEME.width) if view.unit == "char" else (view, rules.near.scheme.width)
        test = Test(width, float(rules.containment.threshold), CONTAINED, max(least - width + 1, 1))
        return cls(view, Scheme(width, 0, 0, least), test)

    @property
    def file(self) -> str:
        """The name that this rule's candidates are stored under."""
        return f"{fingerprint(repr(self))}.npz"


def rule_of(rules: Rules) -> ContainmentRule | None:
    """Return the rule, if containment is looked for."""
    return None if rules.containment.action == "off" else ContainmentRule.of(rules)


def build(step: StageContext) -> Facts:
    """Search within each scope."""
    parts = [_SCHEMA.empty_table()]
    for group in step.sources.grouped(rule_of):
        if rule := rule_of(group.rules):
            records = group.of(step.distinct)
            records = records[is_long_enough(step.collection(rule.view), slice(None), rule.scheme)[records]]
            found = likely_holders(step.party(rule.view, records, "holding_scope"), rule.test, step.workers)
            np.savez(step.folder / rule.file, **vars(found))
            parts.append(pa.table([found.records[rows] for rows in np.divmod(found.pairs, 1 << 32)], schema=_SCHEMA))
    table = pa.concat_tables(parts)
    step.db.save("containment_candidates", table)
    return {"pairs": len(table)}


def stored_holders(step: StageContext, rule: ContainmentRule, members: Flags) -> Holders:
    """Read back the candidates of some records."""
    with np.load(step.before["containment_candidates"].folder / rule.file) as arrays:
        found = Holders(**arrays)
    own = members[found.records]
    return replace(found, pairs=found.pairs[own[found.pairs >> 32]], capped=found.capped & own)
