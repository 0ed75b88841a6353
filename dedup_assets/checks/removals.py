"""removals_are_verified"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.checks.evidence import Evidence, Verdict
from dedup_assets.kernels.jit import Flags, Scores
from dedup_assets.kernels.overlap import FAILED
from dedup_assets.matching.pairs import rescore
from dedup_assets.settings import Rules
from dedup_assets.stages.containment_links import Holding
from dedup_assets.stages.meaning import Paraphrasing
from dedup_assets.stages.semantic_clusters import VECTORS, published_vectors
from dedup_assets.stages.snapshot_links import Crossing, crossing_rule
from dedup_assets.stages.sources import test_of, view_of, within_gap
from dedup_assets.stages.step import Step, numbers
from dedup_assets.store.records import read_table

_Judge = Callable[[Step, Rules, pa.Table], tuple[Scores, Flags]]


def removals_are_verified(evidence: Evidence) -> Verdict:
    """Every removed duplicate names a kept record, and passes its source's test against it once more."""
    step = evidence.step
    evidence.load_decisions()
    step.db.lend("written_leaks", read_table(evidence.folder / "leaks", ["train_id", "is_leak"]))
    found = step.db.row("checks/removals")
    pairs = step.db.run("checks/removed_pairs")
    failing = misstated = 0
    judges: dict[str, _Judge] = {
        "copy": _within,
        "contained": _contained,
        "paraphrase": lambda step, rules, pairs: _paraphrased(step, rules, pairs, evidence.folder / VECTORS),
    }
    for group in step.sources.grouped(crossing_rule):
        own = pairs.filter(group.members[pairs["record"].to_numpy()])
        kinds = own.append_column("row", pa.array(range(len(own)), pa.int64())).group_by(["earlier_snapshot", "kind"])
        for kind in kinds.aggregate([("row", "list")]).to_batches(1):
            part, snapshot = own.take(kind["row_list"][0].values), kind["earlier_snapshot"][0].as_py()
            judge = partial(_across, snapshot=snapshot) if snapshot else judges[kind["kind"][0].as_py()]
            scores, same = judge(step, group.rules, part)
            passing = (scores >= 0) & _same_as_first_copy(step, group.rules, part)
            as_stated = np.isclose(scores, part["similarity"].to_numpy()) & (same == part["same_text"].to_numpy())
            failing += int((~passing).sum())
            misstated += int((passing & ~as_stated).sum())
    return Verdict.of(
        {
            "removed records that name no kept record of their scope": found["orphans"],
            "protected records that were removed as duplicates": found["protected"],
            "removed leaks that name no evaluation item": found["unexplained"],
            "removed records that fail the test against the record that they name": failing,
            "removed records with a wrong similarity or relationship": misstated + found["other_files"],
        },
        f"{len(pairs):,} removed duplicates were scored again against their kept copies",
    )


def _within(step: Step, rules: Rules, pairs: pa.Table) -> tuple[Scores, Flags]:
    collection, records, kept = step.marked(view_of(rules)), numbers(pairs["first_copy"]), numbers(pairs["canonical"])
    scheme, conditions = rules.near.scheme if rules.near.action == "remove" else None, step.conditions(rules)
    scores, same = rescore(collection, records, collection, kept, scheme, test_of(rules), step.workers)
    textless = pairs["same_file"].to_numpy() & (collection.characters[records] + collection.characters[kept] == 0)
    scores[textless], same[textless] = 1, True
    if conditions.days is not None:
        scores[~within_gap(step.days[numbers(pairs["record"])], step.days[kept, 0], conditions.max_gap)] = FAILED
    if passes := conditions.referee:
        scores[[row for row in np.flatnonzero((scores >= 0) & ~same) if not passes(records[row], kept[row])]] = FAILED
    return scores, same


def _contained(step: Step, rules: Rules, pairs: pa.Table) -> tuple[Scores, Flags]:
    scores = Holding(step, rules).verify(numbers(pairs["first_copy"]), numbers(pairs["canonical"]))
    return np.where(rules.containment.action == "remove", scores, FAILED), np.zeros(len(pairs), np.bool_)


def _paraphrased(step: Step, rules: Rules, pairs: pa.Table, folder: Path) -> tuple[Scores, Flags]:
    stored, records = read_table(folder), zip(numbers(pairs["first_copy"]), numbers(pairs["canonical"]), strict=True)
    revision = rules.semantic.calibration.revision if rules.semantic.calibration else ""
    test = Paraphrasing(step, rules, revision, published_vectors(stored.filter(pc.field("revision") == revision)))
    scores = [test.score(record, kept) if test.may_remove(record, kept) else FAILED for record, kept in records]
    return np.array(scores), np.zeros(len(pairs), np.bool_)


def _across(step: Step, rules: Rules, pairs: pa.Table, snapshot: str) -> tuple[Scores, Flags]:
    scores, same = np.full(len(pairs), FAILED), np.zeros(len(pairs), np.bool_)
    if snapshot in step.job.neighbours.kept:
        crossing = Crossing(step, step.earlier(snapshot), rules)
        kept = crossing.earlier.survivors.records
        places = numbers(pc.index_in(pairs["earlier_id"], crossing.earlier.decisions["id"].take(kept)).fill_null(-1))
        named = places >= 0
        records, partners = numbers(pairs["first_copy"])[named], kept[places[named]]
        found, same[named] = crossing.score(records, partners)
        scores[named] = np.where(crossing.may_remove(records, partners, same[named]), found, FAILED)
    return scores, same


def _same_as_first_copy(step: Step, rules: Rules, pairs: pa.Table) -> Flags:
    """A text is scored as its first copy, which has the boilerplate marks. That holds only if the two are the same."""
    digests = step.collection(view_of(rules)).digests
    return np.asarray((digests[numbers(pairs["record"])] == digests[numbers(pairs["first_copy"])]).all(axis=1))
