"""Copies of what earlier snapshots kept.

They are found before clustering, so no cluster loses its leader afterwards.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from dedup_assets.corpus.stored_index import FIXED_SCHEME, FIXED_VIEW, StoredIndex
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.plan import settings_of
from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.kernels.overlap import FAILED, Test
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.clustering import near_copies
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.copies import exact_copies
from dedup_assets.matching.minhash import is_long_enough
from dedup_assets.matching.pairs import rescore
from dedup_assets.settings import Rules
from dedup_assets.stages.sources import matching_rule, test_of, view_of, within_gap
from dedup_assets.stages.traits import MetadataColumns, classes
from dedup_assets.store.stage_files import Facts

_LINK = {
    "record": pl.UInt32,
    "other_id": pl.String,
    "other_snapshot": pl.String,
    "relationship": pl.String,
    "similarity": pl.Float64,
    "removes": pl.Boolean,
}


def crossing_rule(rules: Rules) -> Hashable:
    """Return the rules that a comparison with earlier snapshots reads."""
    return matching_rule(rules), rules.scope


def build(step: StageContext) -> Facts:
    """Give each distinct text its best match: one that removes it, then the most similar, then the earliest."""
    best = pl.DataFrame(schema=_LINK)
    groups = [group for group in step.sources.grouped(crossing_rule) if group.rules.scope.cross_snapshot != "off"]
    for name in step.plan.neighbours.kept:
        earlier = step.earlier(name)
        found = [
            links
            for group in groups
            for links in SnapshotMatcher(step, earlier, group.rules).search(group.of(step.distinct))
        ]
        same_text = pl.col("relationship") == "same_text"
        best = pl.concat([best, *found]).sort("removes", "similarity", same_text, descending=True, maintain_order=True)
        best = best.unique("record", keep="first")
    step.db.save("snapshot_links", best.sort("record").to_arrow())
    return {
        "earlier_snapshots": len(step.plan.neighbours.kept),
        "linked_texts": len(best),
        "removed_texts": int(best["removes"].sum()),
    }


@dataclass(frozen=True)
class SnapshotMatcher:
    """The comparison of records that have the same rules with one earlier snapshot."""

    step: StageContext
    earlier: StoredIndex
    rules: Rules

    def search(self, records: Numbers) -> Iterator[pl.DataFrame]:
        """Look where a copy could be removed, and then for the rest wherever it could be linked."""
        collection, theirs, scope = self.step.marked(FIXED_VIEW), self.earlier.survivors, self.rules.scope
        searches = [self._scopes] if scope.cross_snapshot == "remove" else []
        searches += [self._sources(pooled=False)]
        if scope.cross_source != "off" and len({*self.earlier.sources, *self.step.sources.names}) > 1:
            searches.append((np.zeros(len(collection), np.int64), np.zeros(len(theirs.collection), np.int64)))
        for own, other in searches:
            links = self._matches(
                ScopedRecords(collection, records, own[records]), replace(theirs, scopes=other[theirs.records])
            )
            records = records[~np.isin(records, links["record"].to_numpy())]
            yield links

    def score(self, records: Numbers, partners: Numbers) -> tuple[Scores, Flags]:
        """Score pairs under the index's rules, which know both sides' boilerplate, and under the source's own.

        Return the similarities, negative where a pair fails, and whether the texts are the same.
        """
        step, rules, view, test = self.step, self.rules, view_of(self.rules), self._fixed_test
        scheme = None if rules.near.action == "off" else rules.near.scheme
        fixed_scheme = scheme and replace(scheme, width=test.width)
        scores, same = rescore(
            step.marked(FIXED_VIEW), records, self.earlier.collection, partners, fixed_scheme, test, step.workers
        )
        if view == FIXED_VIEW:
            return scores, same
        theirs = Collection.of_texts(
            self.earlier.result.records().take_texts(partners, step.workers), view, step.folder, step.workers
        )
        own_scores, same = rescore(
            step.marked(view), records, theirs, np.arange(len(partners)), scheme, test_of(rules), step.workers
        )
        return np.where(scores < 0, FAILED, own_scores), same

    def may_remove(self, records: Numbers, partners: Numbers, same: Flags) -> Flags:
        """Apply everything but the exact test: scope, protection, the time gap and the second tests."""
        step, rules = self.step, self.rules
        if rules.scope.cross_snapshot != "remove":
            return np.zeros(len(records), np.bool_)
        allowed: Flags = (self._scopes[0][records] == self._scopes[1][partners]) & (
            same | (rules.near.action == "remove")
        )
        allowed &= ~step.flags("is_protected")[records]
        if rules.scope.max_time_gap is not None:
            allowed &= within_gap(step.days[records], self._traits.days("")[partners], rules.scope.max_time_gap)
        if (tests := step.second_tests(rules)).any:
            own, theirs, rows = (
                step.reader(rules),
                step.reader(rules, self._traits.records),
                np.flatnonzero(allowed & ~same),
            )
            allowed[rows] = [tests.passes(own(records[row]), theirs(partners[row])) for row in rows]
        return allowed

    @cached_property
    def _traits(self) -> MetadataColumns:
        return MetadataColumns(
            self.earlier.result.records(), settings_of(self.earlier.result).columns, self.step.workers, foreign=True
        )

    @property
    def _fixed_test(self) -> Test:
        test = test_of(self.rules)
        return test if view_of(self.rules).unit == FIXED_VIEW.unit else test._replace(width=FIXED_SCHEME.width)

    def _sources(self, pooled: bool) -> tuple[Numbers, Numbers]:
        """Number both sides' records by their source's name.

        Sources that allow removal between them can be `pooled`.
        """
        step, theirs = self.step, self.earlier.survivors
        numbered: dict[Hashable, int] = {}
        pooled = pooled and self.rules.scope.cross_source == "remove"

        def number(names: list[str | None]) -> Numbers:
            willing = [pooled and step.settings.rules_for(name).scope.cross_source == "remove" for name in names]
            return np.array(
                [numbered.setdefault(joins or name, len(numbered)) for name, joins in zip(names, willing, strict=True)]
            )

        other = np.full(len(theirs.collection), -1)
        other[theirs.records] = number(self.earlier.sources)[theirs.scopes]
        return number(step.sources.names)[step.sources.codes], other

    @cached_property
    def _scopes(self) -> tuple[Numbers, Numbers]:
        """Number both sides' records so that only those of one number can be duplicates."""
        own, other = self._sources(pooled=True)
        mine = MetadataColumns(self.step.records, self.step.settings.columns, self.step.workers).parting(self.rules)
        if not mine:
            return own, other
        columns = zip(
            [pl.Series(own), *mine],
            [pl.Series(other), *self._traits.parting(self.rules, like=self.step.records)],
            strict=True,
        )
        both = classes([pl.concat(pair) for pair in columns])
        return both[: len(own)], both[len(own) :]

    def _matches(self, party: ScopedRecords, theirs: ScopedRecords) -> pl.DataFrame:
        step, rules, found = self.step, self.rules, [exact_copies(party, theirs, self.step.workers)]
        if rules.near.action != "off":
            scheme, index = (
                replace(FIXED_SCHEME, min_tokens=rules.near.min_tokens),
                step.band_index(FIXED_VIEW, FIXED_SCHEME),
            )
            mine = party.where(
                is_long_enough(party.collection, party.records, scheme) & ~np.isin(party.records, found[0].records)
            )
            theirs = theirs.where(is_long_enough(theirs.collection, theirs.records, scheme))
            found.append(near_copies(mine, index, theirs, self.earlier.bands, self._fixed_test, step.workers))
        records, partners = (
            np.concatenate([each.records for each in found]),
            np.concatenate([each.partners for each in found]),
        )
        scores, same = (
            np.concatenate([each.similarities for each in found]),
            np.arange(len(records)) < len(found[0].records),
        )
        if view_of(rules) != FIXED_VIEW:
            scores, same = self.score(records, partners)
        columns = [
            records,
            self.earlier.decisions["id"].take(partners) if len(records) else [],
            [self.earlier.name] * len(records),
            np.where(same, "same_text", "near_copy"),
            scores,
            self.may_remove(records, partners, same),
        ]
        return pl.DataFrame(dict(zip(_LINK, columns, strict=True)), schema=_LINK).filter(pl.col("similarity") >= 0)
