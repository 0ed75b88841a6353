"""Records that lie inside a larger one of their scope, and where every text stands once those are settled."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.kernels.overlap import FAILED
from dedup_assets.matching.buckets import own_buckets
from dedup_assets.matching.cluster_tasks import PairFilter
from dedup_assets.matching.clustering import Matches, cluster
from dedup_assets.matching.containment import verified_holders
from dedup_assets.matching.minhash import is_long_enough
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.settings import Rules
from dedup_assets.stages.containment_candidates import ContainmentRule, stored_holders
from dedup_assets.stages.keep_rules import explicit_rules
from dedup_assets.stages.sources import matching_rule, test_of, view_of, within_gap
from dedup_assets.stages.verified_clusters import MEMBER, pair_table
from dedup_assets.store.stage_files import Facts

_HELD = pa.schema({"record": pa.uint32(), "holder": pa.uint32(), "similarity": pa.float64(), "removes": pa.bool_()})


def build(step: StageContext) -> Facts:
    """Test the candidates that clustering kept. A holder that went as a near copy is replaced by its leader."""
    members, records = step.db.read("verified_clusters"), step.remaining
    staying = members.filter(pc.invert(members["removes"]))
    stand_ins = step.workers.zeros(len(step.records), np.int64)
    stand_ins[:] = -1
    stand_ins[records] = records
    stand_ins[numbers(members["record"])] = numbers(members["leader"])
    stand_ins[numbers(staying["record"])] = numbers(staying["record"])
    # A record that shares its cluster with other kept ones was chosen to stay, so containment does not take it.
    chosen = step.flagged(staying["record"]) | step.flagged(staying["leader"])
    held, regrouped, capped = [_HELD.empty_table()], [MEMBER.empty_table()], 0
    for group in step.sources.grouped(matching_rule):
        if group.rules.containment.action == "off":
            continue
        holding = ContainmentJudge(step, group.rules)
        found = holding.search(group.members, stand_ins)
        capped += found.capped
        gone = Matches.none()
        if group.rules.containment.action == "remove":
            gone = holding.removals(found, records[(stand_ins[records] == records) & ~chosen[records]])
        flagged = found.where(~np.isin(found.records, gone.records) & ~np.isin(found.partners, gone.records))
        held += [
            pair_table(gone, True, _HELD),
            pair_table(flagged.where(np.diff(flagged.records, prepend=-1) != 0), False, _HELD),
        ]
        if len(gone.records):
            following, apart = holding.rehome(members, gone)
            held.append(pair_table(following, True, _HELD))
            regrouped.append(pair_table(apart, True, MEMBER))
    step.db.save("containment_links", pa.concat_tables(held))
    step.db.register("regrouped", pa.concat_tables(regrouped))
    return step.db.row("containment_links") | {"capped_records": capped}


@dataclass(frozen=True)
class ContainmentJudge:
    """Containment under one set of rules."""

    step: StageContext
    rules: Rules

    @property
    def rule(self) -> ContainmentRule:
        """The view and the test."""
        return ContainmentRule.of(self.rules)

    def search(self, members: Flags, stand_ins: Numbers) -> Matches:
        """Verify the stored candidates of a group's records."""
        likely = stored_holders(self.step, self.rule, members)
        return verified_holders(self.step.marked(self.rule.view), likely, stand_ins, self.rule.test, self.step.workers)

    def removals(self, found: Matches, removable: Numbers) -> Matches:
        """Give each record the best holder that itself stays. Larger records are settled first, so nothing chains."""
        found = found.where(np.isin(found.records, removable[~self._ambiguous(removable)]))
        found = found.where(self._in_reach(found.records, found.partners))
        gone: dict[int, int] = {}
        passes = self._pair_filter()
        for row, (record, holder) in enumerate(zip(found.records.tolist(), found.partners.tolist(), strict=True)):
            if record not in gone and holder not in gone and passes(record, holder):
                gone[record] = row
        return found.where(np.array(list(gone.values()), np.int64))

    def verify(self, records: Numbers, holders: Numbers) -> Scores:
        """Judge pairs from scratch, by every test that a removal must pass."""
        collection, passes = self.step.marked(self.rule.view), self._pair_filter()
        scores = score_pairs(collection, records, collection, holders, self.rule.test, self.step.workers)
        scores[~self._in_reach(records, holders) | ~is_long_enough(collection, records, self.rule.scheme)] = FAILED
        scores[[row for row in np.flatnonzero(scores >= 0) if not passes(records[row], holders[row])]] = FAILED
        return scores

    def rehome(self, members: pa.Table, gone: Matches) -> tuple[Matches, Matches]:
        """Verify the members of removed leaders against the holder, and cluster those that fail among themselves."""
        step, rules, holder_of = self.step, self.rules, np.full(len(self.step.records), -1)
        holder_of[gone.records] = gone.partners
        holders = holder_of[numbers(members["leader"])]
        records, holders = numbers(members["record"])[holders >= 0], holders[holders >= 0]
        scores = self.verify(records, holders)
        following, left = Matches(records, holders, scores).where(scores >= 0), records[scores < 0]
        if not len(left):
            return following, Matches.none()
        by_rank = left[step.column("exact_groups", "rank")[left].argsort()]
        party, test = step.party(view_of(rules), by_rank), test_of(rules)
        buckets = own_buckets(party, step.band_index(view_of(rules), rules.near.scheme), test, step.workers)
        return following, cluster(party, buckets, test, step.workers, step.conditions(rules))

    def _ambiguous(self, records: Numbers) -> Flags:
        """Flag texts that several senders wrote. A reply that quotes such a text does not say whose it is."""
        if not self.rules.scope.match_unless_quoted:
            return np.zeros(len(records), np.bool_)
        everyone, scopes = self.step.distinct, self.step.column("exact_groups", "holding_scope")
        keys = self.step.collection(self.rule.view).short_digests().view(np.int64) + scopes
        distinct, counts = np.unique(keys[everyone], return_counts=True)
        return np.isin(keys[records], distinct[counts > 1])

    def _in_reach(self, records: Numbers, holders: Numbers) -> Flags:
        step, gap = self.step, self.rules.scope.max_time_gap
        scopes = step.column("exact_groups", "holding_scope")
        allowed: Flags = (scopes[records] == scopes[holders]) & ~step.flags("is_protected")[records]
        if explicit := explicit_rules(self.rules):
            allowed &= step.standings[holders, explicit - 1] <= step.standings[records, explicit - 1]
        return allowed if gap is None else allowed & within_gap(step.days[records], step.days[holders, 0], gap)

    def _pair_filter(self) -> PairFilter:
        tests, read = self.step.second_tests(self.rules).for_containment(), self.step.reader(self.rules)
        scopes, needed = self.step.column("exact_groups", "scope"), tests.any

        def passes(record: int, holder: int) -> bool:
            must_quote = bool(scopes[record] != scopes[holder])
            return not (needed or must_quote) or tests.passes(read(record), read(holder), must_quote)

        return passes
