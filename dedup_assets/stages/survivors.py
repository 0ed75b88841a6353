"""Who stays, by which rule and for how many records, and the links between survivors that no cluster joins."""

import numpy as np
import pyarrow as pa

from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.buckets import Party, own_buckets
from dedup_assets.matching.clustering import Matches, exact_copies, link
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.stages.keep_rules import LAST_RESORT
from dedup_assets.stages.sources import test_of, view_of
from dedup_assets.stages.step import Step, numbers
from dedup_assets.store.stage_files import Facts

_LINK = pa.schema(
    {"record": pa.uint32(), "other": pa.uint32(), "relationship": pa.string(), "similarity": pa.float64()}
)


def build(step: Step) -> Facts:
    """Link the leaders across scopes, then decide every record."""
    leaders = numbers(step.db.run("leaders")["record"])
    step.db.lend("apart", {"record": np.flatnonzero(step.sources.where(lambda own: own.scope.cross_source == "off"))})
    links = pa.concat_tables([_scope_links(step, leaders), step.db.run("file_links").cast(_LINK)])
    step.db.save("scope_links", links)
    step.db.save("prompt_links", _prompt_links(step, leaders))
    ties = step.db.run("family_ties")
    tied = numbers(ties["leader"])
    step.db.lend("families", {"leader": tied, "family_leader": _roots(tied, numbers(ties["other"]), len(step.records))})
    rivals = step.db.run("rivals")
    step.db.lend(
        "winners",
        rivals.append_column(
            "keep_rule", _deciding_rules(step, numbers(rivals["kept_copy"]), numbers(rivals["rival"]))
        ),
    )
    return step.db.row("survivors") | {"scope_links": len(links)}


def _links(pairs: Matches, relationship: str) -> pa.Table:
    return pa.table(
        [pairs.records, pairs.partners, pa.repeat(relationship, len(pairs.records)), pairs.similarities], schema=_LINK
    )


def _scope_links(step: Step, leaders: Numbers) -> pa.Table:
    """Give each leader its best earlier leader in another scope, by the top-level rules."""
    rules, scopes = step.settings.rules, step.column("exact_groups", "scope")
    several = step.before["exact_groups"].facts["scopes"] > 1
    gaps = step.sources.where(lambda own: own.scope.max_time_gap is not None).any()
    if not (several or gaps or step.before["exact_groups"].facts["protected_records"]):
        return _LINK.empty_table()
    apart = step.sources.where(lambda own: own.scope.cross_source == "off")
    party = Party(step.marked(view_of(rules)), leaders, (apart * (step.sources.codes + 1))[leaders])
    same = exact_copies(party, party)
    if rules.near.action == "off" or not several:
        return _links(same, "same_text")
    party, test = party.where(~np.isin(party.records, same.records)), test_of(rules)
    buckets = own_buckets(party, step.band_index(view_of(rules), rules.near.scheme), test, step.workers)
    return pa.concat_tables(
        [
            _links(same, "same_text"),
            _links(link(party, scopes[party.records], buckets, test, step.workers), "near_copy"),
        ]
    )


def _prompt_links(step: Step, leaders: Numbers) -> pa.Table:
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


def _roots(records: Numbers, others: Numbers, count: int) -> Numbers:
    """Follow links, which always point to an earlier rank, to their ends."""
    above = np.arange(count)
    above[records] = others
    while (above[above[records]] != above[records]).any():
        above[records] = above[above[records]]
    return above[records]


def _deciding_rules(step: Step, winners: Numbers, rivals: Numbers) -> pa.Array:
    """Name the first rule by which a kept record beats the best of those removed for it."""
    ranks, names = step.column("exact_groups", "rank"), np.empty(len(winners), object)
    for group in step.sources.grouped(lambda rules: rules.keep.rule):
        rule, own = group.rules.keep.rule, group.members[winners]
        differs = (step.standings[winners[own]] != step.standings[rivals[own]])[:, : len(rule)]
        names[own] = np.array([*(each.removesuffix("?") for each in rule), LAST_RESORT])[
            np.where(differs.any(axis=1), differs.argmax(axis=1), -1)
        ]
    names[ranks[rivals] < ranks[winners]] = "containment"
    return pa.array(names, pa.string())
