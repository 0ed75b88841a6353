import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.kernels import overlap
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.runtime.workers import Workers
from dedup_assets_tests.reference import containment, jaccard, shingles
from dedup_assets_tests.support import collect, numbers


@st.composite
def pairs(draw):
    """Two related lists of words, each with spans of boilerplate."""
    words = st.lists(st.sampled_from("abcdefgh"[: draw(st.integers(2, 8))]), max_size=50)
    shared = draw(words)
    both = [draw(words)[:6] + shared + draw(words)[:6] for _ in range(2)]
    cuts = [sorted(draw(st.sets(st.integers(0, len(each)), max_size=4))) for each in both]
    return both, [list(zip(each[::2], each[1::2], strict=False)) for each in cuts]


def expected_score(both, spans, test):
    def at(width, own_floor):
        left, right = (shingles(each, width) for each in both)
        marked = set()
        for words, own in zip(both, spans, strict=True):
            places = [
                place for place in range(len(words) - width + 1) if not any(a <= place <= b - width for a, b in own)
            ]
            marked |= shingles(words, width) - {tuple(words[place : place + width]) for place in places}
        left_own, right_own = left - marked, right - marked
        measure = containment if test.kind == overlap.CONTAINED else jaccard
        if test.kind == overlap.LEAK:
            vetoed = len(right_own) >= own_floor and 2 * len(left_own & right_own) < len(right_own)
        else:
            own = left_own if test.kind == overlap.CONTAINED else left_own | right_own
            vetoed = len(own) < own_floor or (bool(own) and measure(left_own, right_own) < test.threshold)
        return -1 if vetoed or measure(left, right) < test.threshold else measure(left, right)

    judged, wide_floor = (both[:1], 1) if test.kind == overlap.CONTAINED else (both, test.own_floor)
    repetitive = any(4 * len(shingles(each, test.width)) < len(each) - test.width + 1 for each in judged)
    return -1 if repetitive and at(4 * test.width, wide_floor) < 0 else at(test.width, test.own_floor)


@pytest.mark.parametrize(("kind", "own_floor"), [(overlap.DUPLICATE, 0), (overlap.LEAK, 3), (overlap.CONTAINED, 2)])
@given(pairs(), st.integers(1, 5), st.sampled_from([0.05, 0.3, 0.5, 0.8, 1.0]))
def test_the_exact_test_equals_set_arithmetic(kind, own_floor, pair, width, threshold):
    both, spans = pair
    marks = np.array([(record, *span) for record in range(2) for span in spans[record]], np.int64).reshape(-1, 3)
    collection, test = (
        collect([" ".join(each) for each in both]).with_marks(marks),
        overlap.Test(width, threshold, kind, own_floor),
    )
    # An evaluation item is the second of a pair here, and the first to be looked up.
    record, partner = (1, 0) if kind == overlap.LEAK else (0, 1)
    (score,) = score_pairs(collection, numbers([record]), collection, numbers([partner]), test, Workers())
    assert score == expected_score(both, spans, test)


def test_a_pair_right_at_the_threshold_passes(prose):
    words = prose.line(104).split()
    collection = collect([" ".join(words), " ".join(words[:84]), " ".join(words[:83])])
    scores = score_pairs(collection, numbers([1, 2]), collection, numbers([0, 0]), overlap.Test(5, 0.8, 0), Workers())
    assert scores.tolist() == [0.8, overlap.FAILED]
