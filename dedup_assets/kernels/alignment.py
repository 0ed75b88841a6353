"""Aligning two sequences greedily, in linear time: past a difference, they meet again at the nearest common run."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Flags, Hashes, Numbers, integer, kernel
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.skeletons import CODE, LOOSE, NEW_WORD, SPLIT
from dedup_assets.kernels.tokens import FLAG_BITS

ALL_BITS = (1 << 32) - 1
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class Span(NamedTuple):
    """A stretch of one text beside a stretch of the other, as places in one array."""

    start: int
    end: int
    other_start: int
    other_end: int


@kernel
def same_run(values: Hashes, start: int, other_start: int, length: int, mask: int) -> bool:
    """Tell whether two runs have the same masked values."""
    step = 0
    while step < length and not (values[start + step] ^ values[other_start + step]) & mask:
        step += 1
    return step == length


@kernel
def least_skip(values: Hashes, span: Span, length: int, mask: int, table: Hashes) -> tuple[int, int]:
    """Find the common run that skips the least of both sides, which here are the places where runs start.

    The first side's runs go into the table, and the second's are looked up. Return -1 if they share none.
    """
    bits = np.uint64(2)
    while 1 << integer(bits) < 2 * (span.end - span.start):
        bits += np.uint64(1)
    last = (1 << integer(bits)) - 1
    table[: last + 1] = 0
    oldest = np.uint64(1)  # what a run's first value is multiplied by
    for _ in range(length - 1):
        oldest *= _FACTOR
    found = integer(-1), integer(-1)
    least = 1 << 62
    for side in range(2):
        start, end = (span.other_start, span.other_end) if side else (span.start, span.end)
        hashed = np.uint64(0)
        for value in values[start : start + length - 1]:
            hashed = hashed * _FACTOR + np.uint64(value & mask)
        for place in range(start, end):
            hashed = hashed * _FACTOR + np.uint64(values[np.uint64(place + length - 1)] & mask)
            slot = hashed * _FACTOR >> np.uint64(64) - bits
            hashed -= oldest * np.uint64(values[np.uint64(place)] & mask)
            while table[slot] and not same_run(values, integer(table[slot]) - 1, place, length, mask):
                slot = (slot + np.uint64(1)) & np.uint64(last)
            if not side:
                table[slot] = table[slot] or place + 1
            elif place - start >= least:
                break
            elif table[slot] and table[slot] - 1 - span.start + place - start < least:
                found = integer(table[slot]) - 1, place
                least = found[0] - span.start + place - start
    return found


@kernel
def next_meeting(values: Hashes, span: Span, length: int, mask: int, table: Hashes) -> tuple[int, int]:
    """Find the common run of `length` that skips the least of both sides, or else return their ends.

    It looks in ever larger windows, so the work is in step with what is skipped.
    """
    start, other_start = span.start, span.other_start
    runs, other_runs = span.end - start - length + 1, span.other_end - other_start - length + 1
    window = 8
    while min(runs, other_runs) > 0:
        end, other_end = start + min(window, runs), other_start + min(window, other_runs)
        if runs <= other_runs:
            met, other_met = least_skip(values, Span(start, end, other_start, other_end), length, mask, table)
        else:
            other_met, met = least_skip(values, Span(other_start, other_end, start, end), length, mask, table)
        exhausted = window >= max(runs, other_runs)
        if met >= 0 and (exhausted or met - start + other_met - other_start <= window):
            return met, other_met
        if exhausted:
            break
        window *= 4
    return span.end, span.other_end


@kernel
def alike(char: int, other: int) -> bool:
    """Tell whether two characters of skeletons are the same, and follow those before them in ways that agree."""
    return not (char ^ other) & CODE and bool((char | other) & LOOSE or not (char ^ other) & SPLIT)


@kernel
def narrowed(chars: Hashes, span: Span, from_end_first: bool) -> Span:
    """Take off the whole words that both sides start or end with. What is left is empty if only the format differs."""
    start, end, other_start, other_end = span
    for from_end in (from_end_first, not from_end_first):
        most = min(end - start, other_end - other_start)
        agreeing = whole = 0
        while agreeing < most:
            place = end - 1 - agreeing if from_end else start + agreeing
            other_place = other_end - 1 - agreeing if from_end else other_start + agreeing
            char, other = integer(chars[place]), integer(chars[other_place])
            outermost = place == start or other_place == other_start
            if (char ^ other) & CODE or not (outermost or alike(char, other)):
                break
            agreeing += 1
            if from_end:
                parted = bool(char & other & NEW_WORD)
            else:
                own_ends = place + 1 == end or chars[place + 1] & NEW_WORD != 0
                parted = own_ends and (other_place + 1 == other_end or chars[other_place + 1] & NEW_WORD != 0)
            whole = agreeing if parted else whole
        if from_end:
            end, other_end = end - whole, other_end - whole
        else:
            start, other_start = start + whole, other_start + whole
    return Span(start, end, other_start, other_end)


@kernel
def holds_in_order(texts: Texts, records: Numbers, others: Texts, partners: Numbers, out: Flags) -> None:
    """Flag the pairs in which the partner has all of the record's tokens in their order, with any others between."""
    for pair in range(len(records)):
        place, end = texts.offsets[records[pair]], texts.offsets[records[pair] + 1]
        for unit in others.units[others.offsets[partners[pair]] : others.offsets[partners[pair] + 1]]:
            place += place < end and texts.units[place] >> FLAG_BITS == unit >> FLAG_BITS
        out[pair] = place == end
