"""removals_are_verified"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.checks.claims import places_among
from dedup_assets.checks.evidence import CheckResult, Evidence
from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.kernels.jit import Flags, Scores
from dedup_assets.kernels.overlap import FAILED
from dedup_assets.matching.pairs import rescore
from dedup_assets.runtime.workers import slices
from dedup_assets.settings import Rules
from dedup_assets.stages.containment_links import ContainmentJudge
from dedup_assets.stages.meaning import Paraphrasing
from dedup_assets.stages.semantic_clusters import VECTORS, published_vectors
from dedup_assets.stages.snapshot_links import SnapshotMatcher, crossing_rule
from dedup_assets.stages.sources import test_of, view_of, within_gap
from dedup_assets.store.records import filtered, read_table
from dedup_assets.text.strings import StringTable, strings_of

_Judge = Callable[[StageContext, Rules, pa.Table], tuple[Scores, Flags]]

_PAIRS_AT_ONCE = 1 << 21
_ORPHANS = "removed records that name no kept record of their scope"
_PROTECTED = "protected records that were removed as duplicates"
_FAILING = "removed records that fail the test against the record that they name"
_MISSTATED = "removed records with a wrong similarity or relationship"


def removals_are_verified(evidence: Evidence) -> CheckResult:
    """Every removed duplicate names a kept record, and passes its source's test against it once more."""
    step, removed, faults = evidence.step, evidence.claims.removed, Counter[str]()
    leaking = step.ids.take(removed["record"].filter(removed["is_leak"]))
    leaks = read_table(evidence.folder / "leaks", ["train_id", "is_leak"])
    explained = pc.is_in(leaking, leaks["train_id"].filter(leaks["is_leak"]).cast(pa.large_string()))
    faults["removed leaks that name no evaluation item"] = len(leaking) - (pc.sum(explained).as_py() or 0)
    for rows in slices(len(removed), _PAIRS_AT_ONCE):
        own = removed[rows].filter(pc.invert(removed[rows]["is_leak"])) if len(leaking) else removed[rows]
        pairs = _named_pairs(evidence, own, faults)
        for judge, rules, part in _by_judge(evidence, pairs):
            scores, same = judge(step, rules, part)
            passing = (scores >= 0) & _same_as_first_copy(step, rules, part)
            as_stated = np.isclose(scores, part["similarity"].to_numpy()) & (same == part["same_text"].to_numpy())
            faults.update({_FAILING: int((~passing).sum()), _MISSTATED: int((passing & ~as_stated).sum())})
    scored = len(removed) - len(leaking)
    return CheckResult.of(faults, f"{scored:,} removed duplicates were scored again against their kept copies")


def _named_pairs(evidence: Evidence, removed: pa.Table, faults: Counter[str]) -> pa.Table:
    """Keep the removals that name a record which may stand for them, and count the others."""
    step, records, kept = evidence.step, numbers(removed["record"]), numbers(removed["canonical"])
    stated = places_among(removed["relationship"], ["same_text", "same_file", "contained", "paraphrase"])
    scopes, same_file = step.column("exact_groups", "scope"), step.files.same(records, kept) & (kept >= 0)
    named = (kept >= 0) & evidence.claims.kept[kept] & ~step.flags("is_evaluation")[kept]
    named = named & ((scopes[records] == scopes[kept]) | (stated == 2)) | removed["earlier_id"].is_valid().to_numpy()
    faults[_ORPHANS] += int((~named).sum())
    faults[_PROTECTED] += int(step.flags("is_protected")[records].sum())
    faults[_MISSTATED] += int(((stated == 1) & ~same_file).sum())
    added = {
        "first_copy": step.column("exact_groups", "first_copy")[records],
        "same_text": (stated == 0) | (stated == 1),
        "same_file": same_file,
        "judge": np.maximum(stated - 1, 0),
    }
    return filtered(pa.table({name: removed[name] for name in removed.column_names} | added), named)


def _by_judge(evidence: Evidence, pairs: pa.Table) -> Iterator[tuple[_Judge, Rules, pa.Table]]:
    snapshots = pairs["earlier_snapshot"].drop_null().cast(pa.string()).unique().to_pylist()
    judges: list[_Judge] = [_within, _contained, partial(_paraphrased, folder=evidence.folder / VECTORS)]
    across = places_among(pairs["earlier_snapshot"], snapshots)
    chosen, records = np.where(across < 0, numbers(pairs["judge"]), len(judges) + across), numbers(pairs["record"])
    judges += [partial(_across, snapshot=name) for name in snapshots]
    for group in evidence.step.sources.grouped(crossing_rule):
        members = group.members[records]
        for number, judge in enumerate(judges):
            if (own := members & (chosen == number)).any():
                yield judge, group.rules, filtered(pairs, own)


def _within(step: StageContext, rules: Rules, pairs: pa.Table) -> tuple[Scores, Flags]:
    collection, records, kept = step.marked(view_of(rules)), numbers(pairs["first_copy"]), numbers(pairs["canonical"])
    scheme, conditions = rules.near.scheme if rules.near.action == "remove" else None, step.conditions(rules)
    scores, same = rescore(collection, records, collection, kept, scheme, test_of(rules), step.workers)
    textless = np.flatnonzero(pairs["same_file"].to_numpy())
    textless = textless[collection.characters[records[textless]] + collection.characters[kept[textless]] == 0]
    scores[textless], same[textless] = 1, True
    if conditions.days is not None:
        scores[~within_gap(step.days[numbers(pairs["record"])], step.days[kept, 0], conditions.max_gap)] = FAILED
    if passes := conditions.pair_filter:
        scores[[row for row in np.flatnonzero((scores >= 0) & ~same) if not passes(records[row], kept[row])]] = FAILED
    return scores, same


def _contained(step: StageContext, rules: Rules, pairs: pa.Table) -> tuple[Scores, Flags]:
    scores = ContainmentJudge(step, rules).verify(numbers(pairs["first_copy"]), numbers(pairs["canonical"]))
    return np.where(rules.containment.action == "remove", scores, FAILED), np.zeros(len(pairs), np.bool_)


def _paraphrased(step: StageContext, rules: Rules, pairs: pa.Table, folder: Path) -> tuple[Scores, Flags]:
    stored, records = read_table(folder), zip(numbers(pairs["first_copy"]), numbers(pairs["canonical"]), strict=True)
    revision = rules.semantic.calibration.revision if rules.semantic.calibration else ""
    test = Paraphrasing(step, rules, revision, published_vectors(stored.filter(pc.field("revision") == revision)))
    scores = [test.score(record, kept) if test.may_remove(record, kept) else FAILED for record, kept in records]
    return np.array(scores), np.zeros(len(pairs), np.bool_)


def _across(step: StageContext, rules: Rules, pairs: pa.Table, snapshot: str) -> tuple[Scores, Flags]:
    scores, same = np.full(len(pairs), FAILED), np.zeros(len(pairs), np.bool_)
    if snapshot in step.plan.neighbours.kept:
        crossing = SnapshotMatcher(step, step.earlier(snapshot), rules)
        places = StringTable(strings_of(crossing.earlier.decisions["id"]), step.workers).find(
            strings_of(pairs["earlier_id"].combine_chunks())
        )
        named = (places >= 0) & (crossing.earlier.survivors.places[places] > 0)
        records, partners = numbers(pairs["first_copy"])[named], places[named]
        found, same[named] = crossing.score(records, partners)
        scores[named] = np.where(crossing.may_remove(records, partners, same[named]), found, FAILED)
    return scores, same


def _same_as_first_copy(step: StageContext, rules: Rules, pairs: pa.Table) -> Flags:
    """A text is scored as its first copy, which has the boilerplate marks. That holds only if the two are the same."""
    collection = step.collection(view_of(rules))
    return collection.same_texts(numbers(pairs["record"]), collection, numbers(pairs["first_copy"]))
