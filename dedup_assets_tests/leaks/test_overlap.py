"""The overlap search against the rules, stated on lists of words."""

import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from dedup_assets.leaks import overlap
from dedup_assets.leaks.allowlist import Allowlist
from dedup_assets.leaks.fields import MANY_ITEMS, Fields
from dedup_assets.runtime.workers import Workers
from dedup_assets_tests.support import Prose, collect

MOST = 3


def grams(words):
    width = min(len(words), 13)
    return [(start, tuple(words[start : start + width])) for start in range(len(words) - width + 1)]


def inside(gram, words):
    return f" {' '.join(gram)} " in f" {' '.join(words)} "


def brute_force(items, records, families, allowed):
    sharers = Counter(gram for item in items for gram in {gram for _, gram in grams(item)})
    found = set()
    for item in (item for item in items if len(item) >= 8):
        windows = [(set(range(start, start + len(gram))), gram) for start, gram in grams(item)]
        templated = any(sharers[gram] >= MANY_ITEMS for _, gram in windows)
        own = set(range(len(item))).difference(*(places for places, gram in windows if sharers[gram] > 1))
        for start in (place for place in own if place - 1 not in own and templated):
            end = min(place for place in range(start, len(item) + 1) if place not in own)
            if 8 <= end - start < min(len(item), 13):
                windows.append((set(range(start, end)), tuple(item[start:end])))
        own = own.difference(*(places for places, gram in windows if inside(gram, allowed)))
        rare = {
            gram
            for _, gram in windows
            if len(gram) == 13 and sharers[gram] <= max(MOST, len(items) / 2)
            if len({family for words, family in zip(records, families, strict=True) if inside(gram, words)}) <= MOST
        }
        for record, words in enumerate(records):
            hits = [(places, gram) for places, gram in windows if inside(gram, words) and not inside(gram, allowed)]
            covered = set().union(*(places for places, _ in hits))
            whole = hits and all(inside(gram, words) for _, gram in windows)
            most = len(own) >= (8 if templated else 13) and len(covered & own) >= math.ceil(0.8 * len(own))
            if whole or most or any(gram in rare for _, gram in hits):
                found.add((record, " ".join(item), round(len(covered) / len(item), 6)))
    return found


def search(items, records, families, allowed, tmp_path, in_full=True, threads=1):
    texts = pa.array(list(map(" ".join, items)), pa.large_string())
    table = pa.table(
        {"text": texts, "eval_set": ["a"] * len(items), "eval_snapshot": pa.nulls(len(items), pa.string())}
    )
    fields, collection, everyone = (
        Fields.of(table, tmp_path, Workers()),
        collect(list(map(" ".join, records))),
        np.arange(len(records)),
    )
    counted = overlap.OverlapIndex(fields, Allowlist.of(" ".join(allowed), tmp_path)).count(
        collection, everyone, np.array(families), MOST, Workers(threads)
    )
    found, _ = counted.overlaps(collection, everyone, np.full(len(records), in_full), Workers(threads))
    return {
        (record, fields.texts[field].as_py(), round(score, 6))
        for record, field, score in found["record", "field", "score"].rows()
    }


@pytest.mark.parametrize("seed", range(25))
def test_the_search_is_that_of_brute_force(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(overlap, "_FIRST_CAPACITY", 2)
    prose = Prose(seed)
    templates = [prose.line(prose.randint(10, 30)).split() for _ in range(2)]
    items = [prose.choice([[], *templates, templates[0]]) + prose.line(prose.randint(5, 30)).split() for _ in range(14)]

    def piece():
        item = prose.choice(items[:7])
        start, end = (prose.choice([0, 0, 2, prose.randrange(len(item))]) for _ in range(2))
        return item[start : len(item) - end] + prose.line(prose.choice([1, 1, 1, 2040])).split()

    records = [[word for _ in range(prose.randint(1, 3)) for word in piece()] for _ in range(30)]
    families, allowed = [prose.randrange(20) for _ in records], prose.choice([[], templates[1], items[0][3:]])
    assert (
        search(items, records, families, allowed, tmp_path) == brute_force(items, records, families, allowed) != set()
    )


def test_a_short_list_names_every_record_and_field_on_any_number_of_threads(tmp_path, prose, monkeypatch):
    monkeypatch.setattr("dedup_assets.matching.collection._BATCH_UNITS", 1000)
    items = [prose.line(10).split() for _ in range(30)]
    records = [[word for item in prose.sample(items, 20) for word in item] for _ in range(60)]
    full, *short = (
        search(items, records, range(60), [], tmp_path, *how) for how in ((True, 1), (False, 1), (False, 3))
    )
    assert short[0] == short[1] < full
    assert min(Counter(record for record, _, _ in short[0]).values()) == overlap.PER_RECORD
    assert ({pair[0] for pair in short[0]}, {pair[1] for pair in short[0]}) == (set(range(60)), {*map(" ".join, items)})
