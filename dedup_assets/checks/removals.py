"""removals_are_verified"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.checks.evidence import Evidence, Verdict
from dedup_assets.kernels.jit import Flags, Scores
from dedup_assets.matching.clustering import rescore
from dedup_assets.settings import Rules
from dedup_assets.stages.snapshot_links import verify_across
from dedup_assets.stages.sources import matching_rule, test_of, view_of
from dedup_assets.stages.step import Step, numbers
from dedup_assets.store.records import read_table


def removals_are_verified(evidence: Evidence) -> Verdict:
    """Every removed duplicate names a kept record, and passes its source's test against it once more."""
    step = evidence.step
    evidence.load_decisions()
    step.db.lend("written_leaks", read_table(evidence.folder / "leaks", ["train_id", "is_leak"]))
    found = step.db.row("checks/removals")
    pairs = step.db.run("checks/removed_pairs")
    failing = misstated = 0
    for group in step.sources.grouped(matching_rule):
        own = pairs.filter(group.members[pairs["record"].to_numpy()])
        for snapshot in own["earlier_snapshot"].unique().to_pylist():
            column = own["earlier_snapshot"]
            part = own.filter(pc.equal(column, snapshot) if snapshot else pc.is_null(column))
            scores, same = _across(step, group.rules, part, snapshot) if snapshot else _within(step, group.rules, part)
            passing = same | ((scores >= 0) & (group.rules.near.action == "remove"))
            as_stated = np.isclose(scores, part["similarity"].to_numpy()) & (same == part["same_text"].to_numpy())
            failing += int((~passing).sum())
            misstated += int((passing & ~as_stated).sum())
    return Verdict.of(
        {
            "removed records that name no kept record of their scope": found["orphans"],
            "removed leaks that name no evaluation item": found["unexplained"],
            "removed records that fail the test against the record that they name": failing,
            "removed records with a wrong similarity or relationship": misstated,
        },
        f"{len(pairs):,} removed duplicates were scored again against their kept copies",
    )


def _within(step: Step, rules: Rules, pairs: pa.Table) -> tuple[Scores, Flags]:
    collection, scheme = step.marked(view_of(rules)), rules.near.scheme
    scores, same = rescore(
        collection,
        numbers(pairs["first_copy"]),
        collection,
        numbers(pairs["canonical"]),
        scheme,
        test_of(rules),
        step.workers,
    )
    return _through_first_copy(step, rules, pairs, scores, same)


def _across(step: Step, rules: Rules, pairs: pa.Table, snapshot: str) -> tuple[Scores, Flags]:
    scores, same = np.full(len(pairs), -1.0), np.zeros(len(pairs), np.bool_)
    if snapshot in step.job.neighbours.kept:
        earlier = step.earlier(snapshot)
        kept = earlier.survivors.records
        places = numbers(pc.index_in(pairs["earlier_id"], earlier.decisions["id"].take(kept)).fill_null(-1))
        named = places >= 0
        scores[named], same[named] = verify_across(
            step, earlier, rules, numbers(pairs["first_copy"])[named], kept[places[named]]
        )
    return _through_first_copy(step, rules, pairs, scores, same)


def _through_first_copy(step: Step, rules: Rules, pairs: pa.Table, scores: Scores, same: Flags) -> tuple[Scores, Flags]:
    """A text is scored as its first copy, which has the boilerplate marks. That holds only if the two are the same."""
    digests = step.collection(view_of(rules)).digests
    identical = (digests[numbers(pairs["record"])] == digests[numbers(pairs["first_copy"])]).all(axis=1)
    return np.where(identical, scores, -1.0), same & identical
