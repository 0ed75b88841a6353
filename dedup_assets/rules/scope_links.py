"""Links between leaders that no cluster joins."""

import numpy as np
import pyarrow as pa

from dedup_assets.corpus import ExactGroups, Inputs, SnapshotTexts
from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.matching.clustering import Matches
from dedup_assets.rules.pair_rule import PairRule
from dedup_assets.rules.pairs import Pairs, TextReader
from dedup_assets.rules.scopes import linking_scopes

# A `refused` link is no copy by the rules of the sources, and so ties no families together.
_LINK = pa.schema(
    {
        "record": pa.uint32(),
        "other": pa.uint32(),
        "relationship": pa.string(),
        "similarity": pa.float64(),
        "refused": pa.bool_(),
    }
)


def scope_links(context: StageContext, leaders: Numbers) -> pa.Table:
    """Link copies in different scopes: texts, and files that have none."""
    scopes = linking_scopes(context.read(Inputs).sources)
    context.db.register("apart", {"record": np.flatnonzero(scopes)})
    return pa.concat_tables([*_text_links(context, leaders, scopes), context.db.run("file_links").cast(_LINK)])


def prompt_links(context: StageContext, leaders: Numbers) -> pa.Table:
    """Link dialogues that answer one prompt, however little else they share."""
    texts = SnapshotTexts(context)
    scopes = context.read(ExactGroups).scope
    parts = [_LINK.empty_table()]
    for group in context.read(Inputs).sources.grouped(lambda rules: (rules.near, rules.normalize)):
        if not group.rules.near.turns or group.rules.near.action == "off":
            continue
        read = TextReader(texts, group.rules.view)
        firsts: dict[tuple[int, bytes], int] = {}
        records = group.of(leaders)
        others = records.copy()
        for row, record in enumerate(records.tolist()):
            if prompt := read(record).prompt:
                others[row] = firsts.setdefault((scopes[record], prompt.digest), record)
        pairs = Pairs(texts, records, texts, others).where(records != others)
        similarities = PairRule.of(group.rules, "link").similarities(pairs)
        parts.append(_links(Matches(pairs.records, pairs.partners, similarities), "near_copy", True))
    return pa.concat_tables(parts)


def _text_links(context: StageContext, leaders: Numbers, linking: Numbers) -> list[pa.Table]:
    """Give each leader its best earlier leader in another scope, by the top-level rules."""
    groups = context.read(ExactGroups)
    texts = SnapshotTexts(context)
    several = groups.facts["scopes"] > 1
    gaps = context.read(Inputs).sources.where(lambda rules: rules.scope.max_time_gap is not None).any()
    if not (several or gaps or groups.facts["protected_records"]):
        return []
    rule = PairRule.of(context.settings.rules, "link")
    scoped = rule.entered(texts, leaders, linking)
    same = rule.same_texts(texts, scoped, texts, scoped)
    if rule.action == "off" or not several:
        return [_links(same, "same_text", False)]
    scoped = scoped.where(~context.read(Inputs).flagged(same.records)[leaders])
    found = rule.link(texts, scoped, rule.buckets(texts, scoped), groups.scope[scoped.records])
    refused = found.refused or Matches.none()
    return [
        _links(same, "same_text", False),
        _links(found, "near_copy", _refused_by_own_rules(context, rule, found)),
        _links(refused, "near_copy", True),
    ]


def _refused_by_own_rules(context: StageContext, usual: PairRule, found: Matches) -> Flags:
    """Flag the pairs that the source of either record would not take for copies."""
    inputs = context.read(Inputs)
    refused = np.zeros(len(found.records), np.bool_)
    for group in inputs.sources.grouped():
        if group.rules.matching_key != usual.rules.matching_key:
            own = group.members[found.records] | group.members[found.partners]
            both = inputs.records.take_texts(
                np.column_stack([found.records, found.partners])[own].ravel(), context.workers
            )
            refused[own] |= ~PairRule.of(group.rules, "link").judge(Pairs.of_texts(both, context.workers)).passed
    return refused


def _links(pairs: Matches, relationship: str, refused: Flags | bool) -> pa.Table:
    count = len(pairs.records)
    columns = [
        pairs.records,
        pairs.partners,
        pa.repeat(relationship, count),
        pairs.similarities,
        np.full(count, refused),
    ]
    return pa.table(columns, schema=_LINK)
