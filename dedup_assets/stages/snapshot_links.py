"""Copies of what earlier snapshots kept.

They are found before clustering, so no cluster loses its leader afterwards.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from dedup_assets.history.index import FIXED_SCHEME, FIXED_VIEW, StoredIndex
from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.kernels.overlap import FAILED, Test
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.clustering import exact_copies, near_copies, rescore
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.minhash import is_long_enough
from dedup_assets.settings import Rules
from dedup_assets.stages.sources import matching_rule, test_of, view_of
from dedup_assets.stages.step import Step
from dedup_assets.store.stage_files import Facts

_LINK = {
    "record": pl.UInt32,
    "other_id": pl.String,
    "other_snapshot": pl.String,
    "relationship": pl.String,
    "similarity": pl.Float64,
    "removes": pl.Boolean,
}


def _rule(rules: Rules) -> Hashable:
    return matching_rule(rules), rules.scope


def build(step: Step) -> Facts:
    """Give each distinct text its best match: one that removes it, then the most similar, then the earliest."""
    best = pl.DataFrame(schema=_LINK)
    groups = [group for group in step.sources.grouped(_rule) if group.rules.scope.cross_snapshot != "off"]
    for name in step.job.neighbours.kept:
        earlier = step.earlier(name)
        found = [links for group in groups for links in _search(step, earlier, group.rules, group.of(step.distinct))]
        same_text = pl.col("relationship") == "same_text"
        best = pl.concat([best, *found]).sort("removes", "similarity", same_text, descending=True, maintain_order=True)
        best = best.unique("record", keep="first")
    step.db.save("snapshot_links", best.sort("record").to_arrow())
    return {
        "earlier_snapshots": len(step.job.neighbours.kept),
        "linked_texts": len(best),
        "removed_texts": int(best["removes"].sum()),
    }


def verify_across(
    step: Step, earlier: StoredIndex, rules: Rules, records: Numbers, partners: Numbers
) -> tuple[Scores, Flags]:
    """Score pairs under the index's rules, which know both sides' boilerplate, and under the source's own.

    Return the similarities, negative where a pair fails, and whether the texts are the same.
    """
    scheme = None if rules.near.action == "off" else rules.near.scheme
    fixed_scheme = scheme and replace(scheme, width=_fixed_test(rules).width)
    scores, same = rescore(
        step.marked(FIXED_VIEW), records, earlier.collection, partners, fixed_scheme, _fixed_test(rules), step.workers
    )
    view = view_of(rules)
    if view == FIXED_VIEW:
        return scores, same
    theirs = Collection.of_texts(
        earlier.result.records().take_texts(partners, step.workers), view, step.folder, step.workers
    )
    own_scores, same = rescore(
        step.marked(view), records, theirs, np.arange(len(partners)), scheme, test_of(rules), step.workers
    )
    return np.where(scores < 0, FAILED, own_scores), same


def _fixed_test(rules: Rules) -> Test:
    test = test_of(rules)
    return test if view_of(rules).unit == FIXED_VIEW.unit else test._replace(width=FIXED_SCHEME.width)


def _search(step: Step, earlier: StoredIndex, rules: Rules, records: Numbers) -> Iterator[pl.DataFrame]:
    """Look in the record's own source, then in the others."""
    collection, theirs, removing = step.marked(FIXED_VIEW), earlier.survivors, rules.scope.cross_snapshot == "remove"
    codes = {name: code for code, name in enumerate(earlier.sources)}
    scopes = np.array([codes.get(name, -1) for name in step.sources.names])[step.sources.codes[records]]
    links = _matches(step, earlier, rules, Party(collection, records, scopes), theirs, removing)
    yield links
    if rules.scope.cross_source != "off" and len({*codes, *step.sources.names}) > 1:
        if removing and rules.scope.cross_source == "remove":
            willing = np.array(
                [step.settings.rules_for(name).scope.cross_source == "remove" for name in earlier.sources]
            )
            pooled = Party.unscoped(theirs.collection, theirs.records[willing[theirs.scopes]])
            yield _matches(step, earlier, rules, Party.unscoped(collection, records), pooled, removing)
        rest = records[~np.isin(records, links["record"].to_numpy())]
        yield _matches(
            step,
            earlier,
            rules,
            Party.unscoped(collection, rest),
            Party.unscoped(theirs.collection, theirs.records),
            False,
        )


def _matches(
    step: Step, earlier: StoredIndex, rules: Rules, party: Party, theirs: Party, removing: bool
) -> pl.DataFrame:
    found = [exact_copies(party, theirs)]
    if rules.near.action != "off":
        scheme, index = (
            replace(FIXED_SCHEME, min_tokens=rules.near.min_tokens),
            step.band_index(FIXED_VIEW, FIXED_SCHEME),
        )
        mine = party.where(
            is_long_enough(party.collection, party.records, scheme) & ~np.isin(party.records, found[0].records)
        )
        theirs = theirs.where(is_long_enough(theirs.collection, theirs.records, scheme))
        found.append(near_copies(mine, index, theirs, earlier.bands, _fixed_test(rules), step.workers))
    records, partners = (
        np.concatenate([each.records for each in found]),
        np.concatenate([each.partners for each in found]),
    )
    scores, same = (
        np.concatenate([each.similarities for each in found]),
        np.arange(len(records)) < len(found[0].records),
    )
    if view_of(rules) != FIXED_VIEW:
        scores, same = verify_across(step, earlier, rules, records, partners)
    columns = [
        records,
        earlier.decisions["id"].take(partners) if len(records) else [],
        [earlier.name] * len(records),
        np.where(same, "same_text", "near_copy"),
        scores,
        removing & (same | (rules.near.action == "remove")),
    ]
    return pl.DataFrame(dict(zip(_LINK, columns, strict=True)), schema=_LINK).filter(pl.col("similarity") >= 0)
