import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.kernels import overlap
from dedup_assets.matching.clustering import score_pairs
from dedup_assets.workers import Workers
from dedup_assets_tests.reference import jaccard, shingles
from dedup_assets_tests.support import collect, numbers


@st.composite
def pairs(draw):
    """Two related lists of words, each with spans of boilerplate."""
    words = st.lists(st.sampled_from("abcdefgh"[: draw(st.integers(2, 8))]), max_size=50)
    shared = draw(words)
    both = [draw(words)[:6] + shared + draw(words)[:6] for _ in range(2)]
    cuts = [sorted(draw(st.sets(st.integers(0, len(each)), max_size=4))) for each in both]
    return both, [list(zip(each[::2], each[1::2], strict=False)) for each in cuts]


def expected_score(both, spans, width, threshold, leak_floor):
    def at(width):
        left, right = (shingles(each, width) for each in both)
        marked = {
            run
            for words, own in zip(both, spans, strict=True)
            for start, end in own
            for run in shingles(words[start:end], width)
        }
        left_own, right_own = left - marked, right - marked
        if leak_floor:
            vetoed = len(right_own) >= leak_floor and 2 * len(left_own & right_own) < len(right_own)
        else:
            vetoed = bool(left_own | right_own) and jaccard(left_own, right_own) < threshold
        return -1 if vetoed or jaccard(left, right) < threshold else jaccard(left, right)

    repetitive = any(4 * len(shingles(each, width)) < len(each) - width + 1 for each in both)
    return -1 if repetitive and at(4 * width) < 0 else at(width)


@given(pairs(), st.integers(1, 5), st.sampled_from([0.05, 0.3, 0.5, 0.8, 1.0]), st.sampled_from([0, 0, 3]))
def test_the_exact_test_equals_set_arithmetic(pair, width, threshold, leak_floor):
    both, spans = pair
    marks = np.array([(record, *span) for record in range(2) for span in spans[record]], np.int64).reshape(-1, 3)
    collection = collect([" ".join(each) for each in both]).with_marks(marks)
    test = overlap.Test(width, threshold, leak_floor)
    (score,) = score_pairs(collection, numbers([0]), collection, numbers([1]), test, Workers())
    assert score == expected_score(both, spans, width, threshold, leak_floor)


def test_a_pair_right_at_the_threshold_passes(prose):
    words = prose.line(104).split()
    collection = collect([" ".join(words), " ".join(words[:84]), " ".join(words[:83])])
    scores = score_pairs(collection, numbers([1, 2]), collection, numbers([0, 0]), overlap.Test(5, 0.8, 0), Workers())
    assert scores.tolist() == [0.8, overlap.FAILED]
