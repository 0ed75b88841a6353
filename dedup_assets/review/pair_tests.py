"""Two records of a result, taken through each test in turn."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.kernels.overlap import CONTAINED, Test
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.review.result_view import Decision, ResultView
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.second_tests import SecondTests
from dedup_assets.runtime.workers import Workers
from dedup_assets.settings import Rules
from dedup_assets.stages.containment_candidates import ContainmentRule
from dedup_assets.stages.exact_groups import pools
from dedup_assets.stages.sources import marks_evaluation, test_of, view_of
from dedup_assets.stages.traits import MetadataColumns
from dedup_assets.store.verdicts import pin_key


def is_evaluation(result: ResultView, decision: Decision) -> bool:
    """Tell whether the split column marks a record for evaluation."""
    return marks_evaluation(decision["split"] or "", result.settings)


def tokens_of(result: ResultView, decision: Decision) -> int:
    """Return a record's length."""
    return int(result.collection.tokens[decision["record"]])


def sparing(result: ResultView, decision: Decision) -> list[str]:
    """Name what can keep this record although it has a copy."""
    rules, pins = (
        result.settings.rules_for(decision["source"]),
        result.published.manifest.pins if result.published else [],
    )
    digest = result.collection.short_digests(np.array([decision["record"]]))[0]
    if pin_key(decision["id"], int(digest)) in pins:
        return ["a pin"]
    causes = {
        "near.action": rules.near.action == "flag",
        "keep.protect": rules.keep.protect,
        "keep.copies": rules.keep.copies > 1,
    }
    return [name for name, applies in causes.items() if applies]


def compare(result: ResultView, one: Decision, other: Decision, text: str, other_text: str) -> Iterator[str]:
    """Give each test's outcome, and then the reason for what happened."""
    rules = result.settings.rules_for(one["source"])
    pair = Collection.of_texts(pa.array([text, other_text], pa.large_string()), view_of(rules), None, Workers())
    test, near = test_of(rules), rules.near
    same = bool((pair.digests[0] == pair.digests[1]).all() and pair.characters[0])
    jaccard = _score(pair, 0, 1, test._replace(threshold=0.0))
    inside = [_score(pair, own, 1 - own, Test(test.width, 0.0, CONTAINED)) for own in (0, 1)]
    if not pair.characters.any():
        joined = one["cluster_id"] == other["cluster_id"]
        yield f"Neither has text, so only the same file can match. They are {'' if joined else 'not '}in one cluster."
        return
    yield f"Exact:    the normalised texts {'are the same' if same else 'differ'}."
    if not same:
        yield f"Near:     Jaccard similarity {jaccard:.3f} on {near.shingle}, against a threshold of {near.threshold}."
        yield f"Inside:   {inside[0]:.0%} of the first is in the second, and {inside[1]:.0%} the other way."
    if one["cluster_id"] == other["cluster_id"]:
        direct = one["cluster_id"] in (one["id"], other["id"])
        member = one if other["id"] == one["cluster_id"] else other
        through = f", through {one['cluster_id']!r}. Each was tested against that record only"
        stated = (
            f", as {member['relationship']} ({member['similarity']:.3f})"
            if member["removed_by"] not in (None, "decontam")
            else ""
        )
        yield f"Match:    they are in one cluster{stated if direct else through}."
        return
    reasons = [*_apart(result, rules, one, other)]
    if not same:
        reasons += _unlike(result, rules, pair, [one, other], [text, other_text], jaccard)
        reasons += _not_held(result, rules, [one, other], [text, other_text])
    if not reasons:
        led = [each for each in (one, other) if each["cluster_id"] != each["id"] or not each["kept"]]
        reasons = [f"{each['id']!r} leads no cluster, and records are tested only against leaders" for each in led]
        reasons += [f"{each['id']!r} is spared by {cause}" for each in (one, other) for cause in sparing(result, each)]
    usual = "they pass, but shared no band or lay in too crowded a bucket"
    yield f"No match: {'; '.join(reasons) or usual}."


def _score(pair: Collection, own: int, other: int, test: Test) -> float:
    scores = score_pairs(pair, np.array([own]), pair, np.array([other]), test, Workers())
    return float(np.nan_to_num(scores).clip(0)[0])


def _apart(result: ResultView, rules: Rules, one: Decision, other: Decision) -> Iterator[str]:
    if held := [each["id"] for each in (one, other) if is_evaluation(result, each)]:
        yield f"{held[0]!r} is an evaluation record, and those join no cluster"
    usual, named = pools(result.settings)
    own, theirs = (named.get(each["source"] or "", usual) for each in (one, other))
    if one["source"] != other["source"] and (own is None or own != theirs):
        yield "they are in different sources (scope.cross_source)"
    traits, rows = (
        MetadataColumns(result.records, result.settings.columns, Workers(2)),
        [one["record"], other["record"]],
    )
    if any(pl.Series(values).gather(rows).n_unique() > 1 for values in traits.parting(rules)):
        yield "they differ in their time slice, their attachments or a column that must match (scope.*)"
    if (gap := rules.scope.max_time_gap) is not None and np.ptp(traits.days("scope.max_time_gap")[rows]) > gap:
        yield f"they are over {gap:g} days apart (scope.max_time_gap)"


def _unlike(
    result: ResultView, rules: Rules, pair: Collection, decisions: list[Decision], texts: list[str], jaccard: float
) -> Iterator[str]:
    near, test = rules.near, test_of(rules)
    if near.action == "off":
        yield "near.action is off"
    elif jaccard < near.threshold:
        yield "their similarity is under the threshold"
    elif pair.tokens.min() < near.min_tokens:
        yield f"one has {pair.tokens.min()} tokens, and under near.min_tokens only exact copies match"
    elif not _score(pair, 0, 1, test):
        yield "they are repetitive, and fail on longer shingles"
    elif pair.view == FIXED_VIEW and not _score(pair.with_marks(_marks(result, decisions)), 0, 1, test):
        yield "without their boilerplate, they are under the threshold"
    else:
        tests = SecondTests(rules, result.records.structured)
        left, right = (ComparedText(text, rules.normalize.case == "fold") for text in texts)
        failures = [tests.failure(left, right), tests.failure(right, left)]
        for own, failure in enumerate(failures):
            if failure:
                yield f"{decisions[own]['id']!r} fails the second test {failure}"


def _not_held(result: ResultView, rules: Rules, decisions: list[Decision], texts: list[str]) -> Iterator[str]:
    rule, action = ContainmentRule.of(rules), rules.containment.action
    pair = Collection.of_texts(pa.array(texts, pa.large_string()), rule.view, None, Workers())
    own = int(pair.sizes[1] < pair.sizes[0])
    name, readings = decisions[own]["id"], [ComparedText(text, rules.normalize.case == "fold") for text in texts]
    if not _score(pair, own, 1 - own, rule.test):
        yield from [f"{name!r} is too short, or under containment.threshold"] * (action == "remove")
    elif action != "remove":
        yield f"{name!r} lies inside the other, but containment.action is {action}"
    else:
        tests = SecondTests(rules, result.records.structured).for_containment()
        failure = tests.failure(readings[own], readings[1 - own])
        other_causes = "boilerplate, its sender, the keep rule or a protection holds it back"
        yield f"{name!r} lies inside the other, but {f'fails the second test {failure}' if failure else other_causes}"


def _marks(result: ResultView, decisions: list[Decision]) -> np.ndarray:
    """Only one record of each text has marks, so take those of any with the same text."""
    marks, digests = (
        np.load(result.folder / "index" / "marks.npy"),
        result.collection.short_digests(),
    )
    found = [np.empty((0, 3), np.int64)]
    for place, decision in enumerate(decisions):
        same = np.flatnonzero(digests == digests[decision["record"]])
        own = marks[np.isin(marks[:, 0], same)]
        chosen = decision["record"] if decision["record"] in own[:, 0] or not len(own) else own[0, 0]
        found.append(own[own[:, 0] == chosen] * [0, 1, 1] + [place, 0, 0])
    return np.concatenate(found)
