import numpy as np
import pytest

from dedup_assets.kernels import overlap
from dedup_assets.matching import containment
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.runtime.workers import Workers
from dedup_assets_tests import reference
from dedup_assets_tests.support import collect, numbers


def pairs(scoped, test):
    likely = containment.likely_holders(scoped, test, Workers(2))
    found = containment.verified_holders(scoped.collection, likely, scoped.records, test, Workers(2))
    return list(zip(found.records.tolist(), found.partners.tolist(), found.similarities.tolist(), strict=True))


@pytest.mark.parametrize("threshold", [0.6, 0.9, 1.0])
@pytest.mark.parametrize("seed", range(4))
def test_holders_equal_brute_force(prose, monkeypatch, seed, threshold):
    monkeypatch.setattr(containment, "MOST_HOLDERS", 200)
    records = [prose.line(prose.choice([30, 300, 2000])).split() for _ in range(12)]
    for _ in range(100):
        words = prose.choice(records)
        start = prose.randrange(len(words))
        records.append(
            words[start : start + prose.randint(5, 400)] + prose.line(prose.choice([0, 0, 2, 9, 40])).split()
        )
    sets, scopes = list(map(reference.shingles, records)), np.arange(len(records)) % (1 + seed % 2)
    order = sorted(range(len(sets)), key=lambda number: -len(sets[number]))
    expected = []
    for place, own in enumerate(order):
        scored = [
            (own, other, reference.containment(sets[own], sets[other]))
            for other in order[:place]
            if scopes[own] == scopes[other]
        ]
        expected += sorted(
            (each for each in scored if each[2] >= threshold and len(sets[own]) >= 4), key=lambda each: -each[2]
        )
    scoped = ScopedRecords(collect([" ".join(words) for words in records]), numbers(range(len(records))), scopes)
    assert expected
    assert pairs(scoped, overlap.Test(5, threshold, overlap.CONTAINED, 4)) == expected


def test_a_text_that_very_many_hold_still_finds_the_largest(prose):
    story = prose.line(60)
    texts = [story, *(f"{story} {prose.line(20 + number)}" for number in range(300))]
    scoped = ScopedRecords.unscoped(collect(texts), numbers(range(301)))
    assert pairs(scoped, overlap.Test(5, 0.9, overlap.CONTAINED, 16))[0] == (0, 300, 1.0)
