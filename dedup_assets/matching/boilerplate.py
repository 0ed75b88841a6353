"""Boilerplate: lines and passages that recur in records which are otherwise unrelated."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from dedup_assets.kernels import lines as kernels
from dedup_assets.kernels.jit import Flags, Keys, Numbers
from dedup_assets.kernels.lines import Lines
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.counting import KeySet, frequent_keys
from dedup_assets.matching.passages import Coverage, windows_of
from dedup_assets.memory import room
from dedup_assets.workers import Workers

MIN_BLOCK_TOKENS = 8
_FAMILIAR_WORDS, _FAMILIAR_CHARACTERS = 5, 25


@dataclass(frozen=True)
class Recurrence:
    """Text is repeated when `min_records` texts have it, as a line or in a passage of `window` tokens, if that is set.

    It is boilerplate when that many of them also have `min_tokens` of their own. So a story that is reprinted under
    many headlines is repeated, and is no boilerplate.
    """

    min_records: int
    min_tokens: int
    window: int | None = None


def find_boilerplate(party: Party, rule: Recurrence, workers: Workers) -> Numbers:
    """Return record, start and end for each block. Text recurs within a scope only."""
    everyone = np.ones(len(party.records), np.bool_)
    with windows_of(party, rule.window, workers) if rule.window else nullcontext() as windows:

        def recurring(voters: Flags, min_tokens: int) -> Numbers:
            covered = Coverage(party)
            covered.add(_recurring_lines(party, covered.starts, voters, rule.min_records, min_tokens, workers))
            return covered.add(windows.recurring(rule.min_records, voters) if windows else []).spans()

        repeated = recurring(everyone, 0)
        return (
            recurring(_witnesses(party, repeated, rule.min_tokens, workers), MIN_BLOCK_TOKENS)
            if len(repeated)
            else repeated
        )


def _recurring_lines(
    party: Party, starts: Numbers, voters: Flags, at_least: int, min_tokens: int, workers: Workers
) -> Iterator[Numbers]:
    collection, voting = party.collection, party.where(voters)

    def split(of: Party, rows: slice) -> Lines:
        records = of.records[rows]
        most = collection.sizes[records].sum()
        lines = Lines(
            room("keys", most, np.uint64), room("places", most, np.int64), np.empty(len(records) + 1, np.int64)
        )
        kernels.split_lines(collection.texts, records, of.salts[rows], lines)
        return lines._replace(keys=lines.keys[: lines.offsets[-1]])

    def distinct_lines(rows: slice) -> Keys:
        lines = split(voting, rows)
        first = np.empty(len(lines.keys), np.bool_)
        kernels.first_in_record(lines, first)
        return lines.keys[first]

    keys = frequent_keys(distinct_lines, collection.batches(voting.records), at_least, workers)
    known = KeySet(keys)

    def runs(rows: slice) -> Numbers:
        lines = split(party, rows)
        found = room("spans", len(lines.keys) + 1, np.int64, 2)
        return found[: kernels.line_runs(lines, known.find(lines.keys) >= 0, min_tokens, starts[rows], found)].copy()

    return workers.map(runs, collection.batches(party.records) if len(keys) else [])


def _witnesses(party: Party, repeated: Numbers, min_tokens: int, workers: Workers) -> Flags:
    """Flag the records with text of their own. A repeated line with a word changed has only that word of its own."""
    collection, records = party.collection.with_marks(repeated, workers), party.records
    width = _FAMILIAR_CHARACTERS if collection.view.unit == "char" else _FAMILIAR_WORDS
    tasks, flags = collection.batches(records), np.empty(len(records), np.bool_)

    def familiar(rows: slice) -> Keys:
        keys, longest = (
            room("keys", collection.sizes[records[rows]].sum(), np.uint64),
            collection.longest(records[rows]),
        )
        count = kernels.marked_shingles(collection.texts, records[rows], party.salts[rows], width, longest, keys)
        return keys[:count]

    known = KeySet(frequent_keys(familiar, tasks, 1, workers)).known

    def judge(rows: slice) -> None:
        kernels.has_own_text(collection.texts, records[rows], party.salts[rows], width, known, min_tokens, flags[rows])

    workers.run(judge, tasks)
    return flags
