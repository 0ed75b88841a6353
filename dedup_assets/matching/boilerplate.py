"""Boilerplate: lines and passages that recur in records which are otherwise unrelated."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from dedup_assets.kernels import lines as kernels
from dedup_assets.kernels.jit import Flags, Keys, Numbers
from dedup_assets.kernels.lines import KnownLines, Lines
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.counting import KeySet, frequent_keys
from dedup_assets.matching.passages import Coverage, windows_of
from dedup_assets.runtime.memory import scratch_buffer
from dedup_assets.runtime.workers import Workers, batches

MIN_BLOCK_TOKENS = 8
_LINES_PER_TASK = 1 << 19
_WORD_SHINGLE, _CHARACTER_SHINGLE = 5, 25


@dataclass(frozen=True)
class Recurrence:
    """Text is repeated when `min_records` texts have it, as a line or in a passage of `window` tokens, if that is set.

    It is boilerplate when that many of them also have `min_tokens` of their own. So a story that is reprinted under
    many headlines is repeated, and is no boilerplate.
    """

    min_records: int
    min_tokens: int
    window: int | None = None


def find_boilerplate(scoped: ScopedRecords, rule: Recurrence, workers: Workers) -> Numbers:
    """Return record, start and end for each block. Text recurs within a scope only."""
    lines, known = _repeated_lines(scoped, rule.min_records, workers)
    with windows_of(scoped, rule.window, workers) if rule.window else nullcontext() as windows:

        def recurring(eligible: Flags, min_tokens: int) -> Numbers:
            covered = Coverage(scoped)
            counts = np.zeros((known + 1, 2), np.int32)
            kernels.count_rows(lines, eligible, counts)
            flags = np.append(counts[:-1, 0] >= rule.min_records, False)

            def runs_of(rows: slice) -> Numbers:
                own = lines._replace(offsets=lines.offsets[rows.start : rows.stop + 1])
                found = scratch_buffer("spans", own.offsets[-1] - own.offsets[0] + 1, np.int64, 2)
                return found[: kernels.line_runs(own, flags, min_tokens, covered.starts[rows], found)].copy()

            covered.add(workers.map(runs_of, batches(np.diff(lines.offsets), _LINES_PER_TASK)))
            if windows:
                covered.add(windows.recurring(rule.min_records, eligible))
            return covered.spans(workers)

        repeated = recurring(np.ones(len(scoped.records), np.bool_), 0)
        if not len(repeated):
            return repeated
        return recurring(_with_own_text(scoped, repeated, rule.min_tokens, workers), MIN_BLOCK_TOKENS)


def _repeated_lines(scoped: ScopedRecords, at_least: int, workers: Workers) -> tuple[KnownLines, int]:
    """Return where the lines lie that `at_least` records have, and how many different ones there are."""
    tasks = scoped.collection.batches(scoped.records)

    def split(rows: slice) -> Lines:
        records = scoped.records[rows]
        most = scoped.collection.sizes[records].sum()
        keys = scratch_buffer("keys", most, np.uint64)
        places = scratch_buffer("places", most, np.int64)
        lines = Lines(keys, places, np.empty(len(records) + 1, np.int64))
        kernels.split_lines(scoped.collection.texts, records, scoped.salts[rows], lines)
        return lines._replace(keys=lines.keys[: lines.offsets[-1]])

    def distinct_lines(rows: slice) -> Keys:
        lines = split(rows)
        first = np.empty(len(lines.keys), np.bool_)
        kernels.first_in_record(lines, first)
        return lines.keys[first]

    keys = frequent_keys(distinct_lines, tasks, at_least, workers)
    known = KeySet(keys)

    def known_lines(rows: slice) -> KnownLines:
        lines = split(rows)
        most = len(lines.keys) + 1
        numbers = scratch_buffer("numbers", most, np.int32)
        places = scratch_buffer("spans", most, np.int64)
        offsets = lines.offsets[:-1].copy()
        count = kernels.keep_known(lines, known.find(lines.keys), KnownLines(numbers, places, offsets))
        return KnownLines(numbers[:count].copy(), places[:count].copy(), offsets)

    numbers, places = workers.spool(np.int32), workers.spool(np.int64)
    offsets = workers.zeros(len(scoped.records) + 1, np.int64)
    for rows, found in zip(tasks, workers.map(known_lines, tasks if len(keys) else []), strict=False):
        offsets[rows] = numbers.count + found.offsets
        numbers.append(found.numbers)
        places.append(found.places)
    offsets[-1] = numbers.count
    return KnownLines(numbers.finish(), places.finish(), offsets), len(keys)


def _with_own_text(scoped: ScopedRecords, repeated: Numbers, min_tokens: int, workers: Workers) -> Flags:
    """Flag the records with text of their own. A repeated line with a word changed has only that word of its own."""
    collection = scoped.collection.with_marks(repeated, workers)
    records = scoped.records
    width = _CHARACTER_SHINGLE if collection.view.unit == "char" else _WORD_SHINGLE
    tasks = collection.batches(records)
    flags = np.empty(len(records), np.bool_)

    def marked_keys(rows: slice) -> Keys:
        keys = scratch_buffer("keys", collection.sizes[records[rows]].sum(), np.uint64)
        longest = collection.longest(records[rows])
        count = kernels.marked_shingles(collection.texts, records[rows], scoped.salts[rows], width, longest, keys)
        return keys[:count]

    known = KeySet(frequent_keys(marked_keys, tasks, 1, workers)).known

    def flag_rows(rows: slice) -> None:
        kernels.has_own_text(collection.texts, records[rows], scoped.salts[rows], width, known, min_tokens, flags[rows])

    workers.run(flag_rows, tasks)
    return flags
