"""Links between leaders that no cluster joins."""

import numpy as np
import pyarrow as pa

from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.buckets import ScopedRecords, own_buckets
from dedup_assets.matching.clustering import Matches, link
from dedup_assets.matching.copies import exact_copies
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.stages.sources import test_of, view_of

_LINK = pa.schema(
    {"record": pa.uint32(), "other": pa.uint32(), "relationship": pa.string(), "similarity": pa.float64()}
)


def scope_links(step: StageContext, leaders: Numbers) -> pa.Table:
    """Link copies in different scopes: texts, and files that have none."""
    step.db.register(
        "apart", {"record": np.flatnonzero(step.sources.where(lambda own: own.scope.cross_source == "off"))}
    )
    return pa.concat_tables([_text_links(step, leaders), step.db.run("file_links").cast(_LINK)])


def _links(pairs: Matches, relationship: str) -> pa.Table:
    return pa.table(
        [pairs.records, pairs.partners, pa.repeat(relationship, len(pairs.records)), pairs.similarities], schema=_LINK
    )


def _text_links(step: StageContext, leaders: Numbers) -> pa.Table:
    """Give each leader its best earlier leader in another scope, by the top-level rules."""
    rules, scopes = step.settings.rules, step.column("exact_groups", "scope")
    several = step.before["exact_groups"].facts["scopes"] > 1
    gaps = step.sources.where(lambda own: own.scope.max_time_gap is not None).any()
    if not (several or gaps or step.before["exact_groups"].facts["protected_records"]):
        return _LINK.empty_table()
    apart = step.sources.where(lambda own: own.scope.cross_source == "off")
    party = ScopedRecords(step.marked(view_of(rules)), leaders, apart[leaders] * (step.sources.codes[leaders] + 1))
    same = exact_copies(party, party, step.workers)
    if rules.near.action == "off" or not several:
        return _links(same, "same_text")
    party, test = party.where(~step.flagged(same.records)[party.records]), test_of(rules)
    buckets = own_buckets(party, step.band_index(view_of(rules), rules.near.scheme), test, step.workers)
    return pa.concat_tables(
        [
            _links(same, "same_text"),
            _links(link(party, scopes[party.records], buckets, test, step.workers), "near_copy"),
        ]
    )


def prompt_links(step: StageContext, leaders: Numbers) -> pa.Table:
    """Link dialogues that answer one prompt, however little else they share."""
    parts, scopes = [_LINK.empty_table()], step.column("exact_groups", "scope")
    for group in step.sources.grouped(lambda rules: (rules.near, rules.normalize)):
        if group.rules.near.turns and group.rules.near.action != "off":
            read, records = step.reader(group.rules), group.of(leaders)
            firsts: dict[tuple[int, bytes], int] = {}
            others = np.array(
                [
                    firsts.setdefault((scopes[each], prompt.digest), each) if (prompt := read(each).prompt) else each
                    for each in records
                ],
                np.int64,
            )
            records, others, collection = (
                records[records != others],
                others[records != others],
                step.collection(view_of(group.rules)),
            )
            scores = score_pairs(
                collection, records, collection, others, test_of(group.rules)._replace(threshold=0.0), step.workers
            )
            parts.append(_links(Matches(records, others, np.nan_to_num(scores).clip(0)), "near_copy"))
    return pa.concat_tables(parts)
