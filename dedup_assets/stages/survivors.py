"""Who stays and for how many records, and the links between survivors of different scopes."""

import numpy as np
import pyarrow as pa

from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.buckets import Party, own_buckets
from dedup_assets.matching.clustering import exact_copies, link
from dedup_assets.stages.sources import test_of, view_of
from dedup_assets.stages.step import Step, numbers
from dedup_assets.store.stage_files import Facts

_LINK = pa.schema(
    {"record": pa.uint32(), "other": pa.uint32(), "relationship": pa.string(), "similarity": pa.float64()}
)


def build(step: Step) -> Facts:
    """Link the leaders across scopes, then decide every record."""
    links = _scope_links(step) if step.before["exact_groups"].facts["scopes"] > 1 else _LINK.empty_table()
    step.db.save("scope_links", links)
    records = numbers(links["record"])
    step.db.lend(
        "families", {"leader": records, "family_leader": _roots(records, numbers(links["other"]), len(step.records))}
    )
    return step.db.row("survivors") | {"scope_links": len(links)}


def _scope_links(step: Step) -> pa.Table:
    """Give each leader its best earlier leader in another scope, by the top-level rules."""
    rules, scopes = step.settings.rules, step.column("exact_groups", "scope")
    leaders = numbers(step.db.run("leaders")["record"])
    party = Party.unscoped(
        step.marked(view_of(rules)), leaders[step.sources.where(lambda own: own.scope.cross_source != "off")[leaders]]
    )
    same = exact_copies(party, party)
    apart = scopes[same.records] != scopes[same.partners]
    found = [(same.records[apart], same.partners[apart], "same_text", same.similarities[apart])]
    if rules.near.action != "off":
        party, test = party.where(~np.isin(party.records, same.records[apart])), test_of(rules)
        buckets = own_buckets(party, step.band_index(view_of(rules), rules.near.scheme), test, step.workers)
        near = link(party, scopes[party.records], buckets, test, step.workers)
        found.append((near.records, near.partners, "near_copy", near.similarities))
    return pa.concat_tables(
        pa.table([records, others, pa.repeat(kind, len(records)), scores], schema=_LINK)
        for records, others, kind, scores in found
    )


def _roots(records: Numbers, others: Numbers, count: int) -> Numbers:
    """Follow links, which always point to an earlier rank, to their ends."""
    above = np.arange(count)
    above[records] = others
    while (above[above[records]] != above[records]).any():
        above[records] = above[above[records]]
    return above[records]
