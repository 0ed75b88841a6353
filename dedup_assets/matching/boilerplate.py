"""Boilerplate: blocks of lines that recur in records which are otherwise unrelated."""

from pathlib import Path

import numpy as np

from dedup_assets.kernels import lines as kernels
from dedup_assets.kernels.jit import Flags, Keys, Numbers
from dedup_assets.kernels.lines import Lines
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.counting import KeySet, frequent_keys
from dedup_assets.workers import Workers

MIN_BLOCK_TOKENS = 8


def find_boilerplate(party: Party, min_records: int, min_tokens: int, scratch: Path, workers: Workers) -> Numbers:
    """Return a row of record, start, end, tokens and key for each block. Lines recur within a scope only.

    A line is repeated when `min_records` texts have it. It is boilerplate when that many of them also have `min_tokens`
    of unrepeated text: a story that is reprinted under many headlines is repeated, but is no boilerplate.
    """
    collection, tasks = party.collection, party.collection.batches(party.records)
    salts = party.scopes.astype(np.uint64) << np.uint64(32)

    def split(rows: slice) -> Lines:
        records = party.records[rows]
        room = int(collection.sizes[records].sum())
        lines = Lines(
            np.empty(room, np.uint64),
            np.empty(room, np.uint32),
            np.empty(room, np.uint32),
            np.empty(len(records) + 1, np.int64),
        )
        kernels.split_lines(collection.texts, records, salts[rows], lines)
        collection.relieve(workers)
        count = lines.offsets[-1]
        return Lines(lines.keys[:count], lines.ends[:count], lines.tokens[:count], lines.offsets)

    def firsts(lines: Lines) -> Flags:
        flags = np.empty(len(lines.keys), np.bool_)
        kernels.first_in_record(lines, flags)
        return flags

    def distinct_lines(rows: slice) -> Keys:
        lines = split(rows)
        return lines.keys[firsts(lines)]

    repeated = frequent_keys(distinct_lines, tasks, min_records, scratch, workers)
    known = KeySet(repeated)

    def witnessed(rows: slice) -> Numbers:
        lines = split(rows)
        places = known.find(lines.keys)
        unrepeated = np.diff(
            np.cumulative_sum(lines.tokens * (places < 0), dtype=np.int64, include_initial=True)[lines.offsets]
        )
        is_witness = np.repeat(unrepeated >= min_tokens, np.diff(lines.offsets))
        return places[is_witness & (places >= 0) & firsts(lines)]

    witnesses = np.zeros(len(repeated), np.int64)
    for places in workers.map(witnessed, tasks if len(repeated) else []):
        np.add.at(witnesses, places, 1)
    boilerplate = KeySet(repeated[witnesses >= min_records])

    def blocks(rows: slice) -> Numbers:
        lines = split(rows)
        found = np.empty((len(lines.keys), 5), np.int64)
        found = found[: kernels.marked_blocks(lines, boilerplate.find(lines.keys) >= 0, MIN_BLOCK_TOKENS, found)].copy()
        found[:, 0] = party.records[rows][found[:, 0]]
        return found

    return np.concatenate([np.empty((0, 5), np.int64), *workers.map(blocks, tasks if len(boilerplate.keys) else [])])
