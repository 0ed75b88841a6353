from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.kernels.buckets import group, keep_repeated, select_lowest

ENTRIES = st.sets(st.tuples(st.integers(0, 9), st.integers(0, 15)), max_size=40).map(sorted)


def packed(entries):
    return np.array([key << 4 | member for key, member in entries], np.uint64)


@given(st.lists(st.integers(0, 2**64 - 1), unique=True, max_size=60), st.integers(0, 60))
def test_the_lowest_values_come_first(values, count):
    array = np.array(values, np.uint64)
    select_lowest(array, count)
    assert sorted(array[:count].tolist()) == sorted(values)[:count]
    assert sorted(array.tolist()) == sorted(values)


@given(ENTRIES)
def test_entries_of_repeated_keys_come_to_the_front(entries):
    own, keys = packed(entries), [key for key, _ in entries]
    expected = [entry for entry, key in zip(own.tolist(), keys, strict=True) if keys.count(key) > 1]
    assert own[: keep_repeated(own, 4)].tolist() == expected


@given(ENTRIES)
def test_a_bucket_needs_two_members_and_one_off_the_fringe(entries):
    runs = [[member for _, member in run] for _, run in groupby(entries, lambda entry: entry[0])]
    expected = [run for run in runs if len(run) > 1 and any(member % 2 == 0 for member in run)]
    members, sizes, names = np.empty(40, np.uint32), np.empty(20, np.int64), np.empty(20, np.uint64)
    buckets, filled = group(packed(entries), 4, members, sizes, names)
    assert sizes[:buckets].tolist() == list(map(len, expected))
    assert members[:filled].tolist() == [member for run in expected for member in run]
    assert len(set(names[:buckets].tolist())) == len(set(map(tuple, expected)))
