from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.matching import collection as collections
from dedup_assets.matching.boilerplate import Recurrence, find_boilerplate
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.counting import KeySet, frequent_keys
from dedup_assets.runtime.workers import Workers
from dedup_assets_tests import reference
from dedup_assets_tests.support import collect, numbers


@pytest.mark.parametrize("window", [None, 8])
@pytest.mark.parametrize("seed", range(8))
def test_marks_equal_brute_force(prose, tmp_path, monkeypatch, seed, window):
    monkeypatch.setattr(collections, "_BATCH_UNITS", 500)
    common = [prose.line(prose.randint(1, 9)) for _ in range(12 + 6 * seed)]
    texts = [
        "\n".join(prose.choice([*common, *["", prose.line(7)] * 9]) for _ in range(prose.randint(0, 12)))
        for _ in range(80)
    ]
    texts = [text.replace("\n", " ") if number % 4 == 0 else text for number, text in enumerate(texts)]
    scoped = ScopedRecords(collect(texts), numbers(range(80)), np.arange(80) // 40)
    expected = [
        (first + record, start, end)
        for first in (0, 40)
        for record, start, end in reference.boilerplate(texts[first : first + 40], 3, 7, window)
    ]
    assert expected
    assert list(map(tuple, find_boilerplate(scoped, Recurrence(3, 7, window), Workers(2))[:, :3].tolist())) == expected


@given(
    st.lists(
        st.lists(st.sampled_from([0, 1, 5, 2**40, 2**63, 2**63 + 1, 2**64 - 1]), max_size=9), min_size=1, max_size=4
    ),
    st.integers(1, 5),
)
def test_frequent_keys_equal_counting(tmp_path, runs, at_least):
    tasks = [slice(number, number + 1) for number in range(len(runs))]
    found = frequent_keys(lambda task: np.array(runs[task.start], np.uint64), tasks, at_least, Workers())
    keys = [key for run in runs for key in run]
    expected = sorted(key for key, count in Counter(keys).items() if count >= at_least)
    assert found.tolist() == expected
    assert KeySet(found).find(np.array(keys, np.uint64)).tolist() == [
        expected.index(key) if key in expected else -1 for key in keys
    ]
