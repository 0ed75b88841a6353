import hashlib

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.runtime.workers import Workers
from dedup_assets.text import digests, strings, table_cache
from dedup_assets.text.strings import StringTable, sort_by_string, spooled, strings_of
from dedup_assets.text.tokens import prepare
from dedup_assets.text.view import View

ALIKE = st.lists(st.builds(str.__add__, st.sampled_from(["", "a/long/shared/start/"]), st.text("ab\0é", max_size=4)))


def viewed(values):
    return strings_of(pa.array(["skipped", *values], pa.string())[1:])


@given(ALIKE, ALIKE)
def test_a_table_finds_the_first_of_equal_strings(listed, asked):
    table = StringTable(viewed(listed), Workers(2))
    later = {row: listed.index(each) for row, each in enumerate(listed) if listed.index(each) < row}
    assert dict(zip(table.repeats, table.firsts, strict=True)) == later
    assert table.find(viewed(asked)).tolist() == [listed.index(each) if each in listed else -1 for each in asked]


def test_strings_with_one_hash_are_told_apart(monkeypatch):
    monkeypatch.setattr(strings, "hashes_of", lambda own: np.full(len(own.offsets) - 1, 2**64 - 1, np.uint64))
    table = StringTable(viewed(["a", "b", "a", "c"]), Workers())
    assert (table.repeats.tolist(), table.find(viewed(["c", "d", "b"])).tolist()) == ([2], [3, -1, 1])


@given(ALIKE, st.sampled_from([2, 8, 1 << 16]))
def test_sorting_is_stable_and_by_bytes(values, run):
    rows = np.arange(len(values), dtype=np.uint32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strings, "_RUN", run)
        sort_by_string(viewed(values), rows, Workers(2))
    assert rows.tolist() == sorted(range(len(values)), key=lambda row: values[row].encode())


@given(st.lists(ALIKE), st.sampled_from([0, 1 << 30]))
def test_spooled_strings_are_the_same_in_memory_and_in_files(chunks, memory):
    arrays = (pa.array(["skipped", *chunk], pa.string())[1:] for chunk in chunks)
    assert spooled(arrays, Workers(memory=memory)).to_pylist() == [each for chunk in chunks for each in chunk]


@pytest.mark.parametrize("hidden", [False, True])
def test_digests_are_sha256_with_or_without_openssls_own_functions(monkeypatch, hidden):
    if hidden:
        monkeypatch.setattr(digests, "openssl", lambda: None)
    texts = ["x" * length for length in (0, 1, 55, 56, 64, 5000)]
    assert list(map(bytes, prepare(pa.array(texts), View()).digests)) == [
        hashlib.sha256(each.encode()).digest() for each in texts
    ]


def test_a_damaged_table_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(table_cache, "CACHE", tmp_path)
    calls = []

    def make(count):
        calls.append(count)
        return [np.arange(count, dtype=np.uint32)]

    assert [table_cache.remembered(make, 3)[0].tolist() for _ in range(2)] == [[0, 1, 2]] * 2
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-30])
    assert (table_cache.remembered(make, 3)[0].tolist(), calls) == ([0, 1, 2], [3, 3])
