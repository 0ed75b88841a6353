"""Near-duplicate groups in which every member passed the exact test against its leader."""

import numpy as np
import pyarrow as pa

from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Flags
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.clustering import Matches, cluster, link
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.settings import Rules
from dedup_assets.stages.candidates import parties, stored_buckets
from dedup_assets.stages.sources import test_of, view_of
from dedup_assets.store.stage_files import Facts

MEMBER = pa.schema({"record": pa.uint32(), "leader": pa.uint32(), "similarity": pa.float64(), "removes": pa.bool_()})
_LINK = pa.schema({"record": pa.uint32(), "other": pa.uint32(), "similarity": pa.float64(), "refused": pa.bool_()})


def build(step: StageContext) -> Facts:
    """Cluster in rank order. The table has a row for each member, and none for leaders."""
    members, links, capped = [MEMBER.empty_table()], [_LINK.empty_table()], 0
    for rules, party in parties(step):
        buckets, test = stored_buckets(step, party), test_of(rules)
        found = cluster(party, buckets, test, step.workers, step.conditions(rules))
        capped += found.capped
        if rules.near.action == "flag":
            # Where everything stays, a record is best linked to its closest forerunner, leader or not.
            removes = np.zeros(len(found.records), np.bool_)
            links.append(
                pair_table(link(party, np.arange(len(party.records)), buckets, test, step.workers), False, _LINK)
            )
        else:
            removes = ~_spared(step, rules, party, found)
            links += [
                pair_table(found.where(~removes), False, _LINK),
                pair_table(_worth_linking(step, rules, found), True, _LINK),
            ]
        members.append(pair_table(found, removes, MEMBER))
    table = pa.concat_tables(members)
    step.db.save("verified_clusters", table)
    step.db.save("near_links", pa.concat_tables(links))
    return {"clusters": len(table["leader"].unique()), "members": len(table), "capped_records": capped}


def pair_table(pairs: Matches, flags: Flags | bool, schema: pa.Schema) -> pa.Table:
    """Return record, partner, similarity and a flag under a schema's names."""
    return pa.table(
        [pairs.records, pairs.partners, pairs.similarities, np.full(len(pairs.records), flags)], schema=schema
    )


def _spared(step: StageContext, rules: Rules, party: ScopedRecords, found: Matches) -> Flags:
    """Flag the members that stay: protected ones, and further copies, each the least like those before it."""
    chosen, closest, latest = (
        np.zeros(len(found.records), np.bool_),
        found.similarities.copy(),
        np.full(len(party.collection) * (rules.keep.copies > 1), -1),
    )
    collection, test = step.collection(view_of(rules)), test_of(rules)._replace(threshold=0.0)
    for turn in range(1, rules.keep.copies):
        rows = np.flatnonzero(~chosen)
        if turn > 1:
            scores = score_pairs(
                collection, found.records[rows], collection, latest[found.partners[rows]], test, step.workers
            )
            closest[rows] = np.maximum(closest[rows], scores)
        rows = rows[np.lexsort([closest[rows], found.partners[rows]])]
        farthest = rows[np.flatnonzero(np.diff(found.partners[rows], prepend=-1))]
        chosen[farthest], latest[found.partners[farthest]] = True, found.records[farthest]
    return np.logical_or(chosen, step.flags("is_protected")[found.records])


def _worth_linking(step: StageContext, rules: Rules, found: Matches) -> Matches:
    """Return the pairs that failed a second test. Dialogues that share only a system prompt are not even related."""
    refused, tests, read = found.refused or Matches.none(), step.second_tests(rules), step.reader(rules)
    if not tests.by_parts:
        return refused
    prompts = [
        (read(record).prompt, read(other).prompt)
        for record, other in zip(refused.records, refused.partners, strict=True)
    ]
    return refused.where(
        np.array([not (own and other) or tests.parts_alike(own, other) for own, other in prompts], np.bool_)
    )
