import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup_assets.matching import collection, counting
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.passages import windows_of
from dedup_assets.runtime.workers import Workers
from dedup_assets_tests import reference
from dedup_assets_tests.support import collect, numbers


def assert_like_brute_force(records, window, scratch):
    scoped = ScopedRecords.unscoped(collect([" ".join(words) for words in records]), numbers(range(len(records))))
    with windows_of(scoped, window, Workers(2)) as windows:
        marks, repeats = windows.passages().tolist(), windows.repeats().tolist()
    assert list(map(tuple, marks)) == reference.passages(records, window)

    first, expected = {}, set()
    for number, words in enumerate(records):
        for start in range(len(words) - window + 1):
            origin = first.setdefault(tuple(words[start : start + window]), (number, start))
            if origin[0] < number or origin[1] + window <= start:
                expected.add((number, start, *origin))
    found = {
        (own, start + step, other, origin + step)
        for own, start, end, other, origin, _ in repeats
        for step in range(end - start - window + 1)
    }
    assert found == expected


@given(st.lists(st.lists(st.sampled_from("ab"), max_size=90), min_size=1, max_size=5), st.integers(2, 12))
def test_passages_in_repetitive_text_equal_brute_force(tmp_path, records, window):
    assert_like_brute_force(records, window, tmp_path)


@pytest.mark.parametrize("window", [8, 50, 300])
def test_passages_in_spliced_text_equal_brute_force(prose, tmp_path, monkeypatch, window):
    monkeypatch.setattr(collection, "_BATCH_UNITS", 3000)
    monkeypatch.setattr(counting, "_ROWS_PER_TASK", 100)
    records = [prose.line(8 * window).split()]
    for _ in range(40):
        words = []
        for _ in range(prose.randint(1, 4)):
            source = prose.choice(records)
            start = prose.randrange(len(source))
            words += (
                source[start : start + prose.randint(window // 2, 3 * window)] + prose.line(prose.randint(0, 3)).split()
            )
        records.append(words)
    assert_like_brute_force(records, window, tmp_path)
