"""Finding the windows of evaluation items, the needles, in training records."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Bytes, Flags, Hashes, Keys, Numbers, integer, kernel
from dedup_assets.kernels.keys import KnownKeys, find_keys
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.tokens import FLAG_BITS, mix

# What a key is worth.
STOCK, COUNTS, CLEARED = 0, 1, 2
# The columns of a found pair.
RECORD, NEEDLE, AS_FIELD, COVERED, RUN_START, RUN_END = range(6)

_BASE = np.uint64(0x9E3779B97F4A7C15)
_ONE, _SIX = np.uint64(1), np.uint64(6)


class Table(NamedTuple):
    """Windows to look for. `sieve` has the keys of their first units. Rows of `widths` are that many, and a width."""

    widths: Numbers
    sieve: Keys
    known: KnownKeys


class Needles(NamedTuple):
    """Needle n has windows `offsets[n] : offsets[n + 1]`, each a row of key and start, in the order of their starts.

    A hit on key k adds to the tallies of rows `wake_offsets[k] : wake_offsets[k + 1]` of `wakes`, each a needle and an
    amount. A needle is examined when its tally reaches `own_needed`: how many of its own units make it count.
    """

    texts: Texts
    offsets: Numbers
    windows: Hashes
    key_widths: Bytes
    worth: Bytes
    wake_offsets: Numbers
    wakes: Hashes
    own_before: Hashes  # for each unit, how many before it are a needle's own
    own_needed: Numbers
    counts_whole: Flags


class Desk(NamedTuple):
    """One thread's notes, which start as zeros and are stamped with a visit, so that they need no clearing."""

    visits: Numbers
    keys: Hashes  # rows of the visit that hit a key, where, and the visit that chose it for cutting
    tallies: Numbers  # rows of a needle's visit and tally


@kernel
def window_keys(units: Hashes, width: int, out: Keys) -> int:
    """Hash every run of `width` units, and return how many there are."""
    if len(units) < width:
        return 0
    rolling, power = np.uint64(width), _ONE
    for i in range(width):
        rolling, power = rolling * _BASE + np.uint64(units[i] >> FLAG_BITS), power * _BASE
    fresh = np.uint64(width) * power * (_ONE - _BASE)
    out[0] = mix(rolling)
    for i in range(len(units) - width):
        rolling = rolling * _BASE + (
            np.uint64(units[i + width] >> FLAG_BITS) - np.uint64(units[i] >> FLAG_BITS) * power + fresh
        )
        out[i + 1] = mix(rolling)
    return len(units) - width + 1


@kernel
def keys_at(units: Hashes, starts: Numbers, width: int, out: Keys) -> None:
    """Hash the windows at some places, as `window_keys` does."""
    for row in range(len(starts)):
        rolling = np.uint64(width)
        for unit in units[starts[row] : starts[row] + width]:
            rolling = rolling * _BASE + np.uint64(unit >> FLAG_BITS)
        out[row] = mix(rolling)


@kernel
def sieve_bits(key: np.uint64) -> np.uint64:
    """Return a key's three bits in its word of the sieve."""
    low = np.uint64(63)
    return _ONE << (key & low) | _ONE << (key >> _SIX & low) | _ONE << (key >> _SIX + _SIX & low)


@kernel
def fill_sieve(keys: Keys, sieve: Keys) -> None:
    """Add keys to a sieve whose length is a power of two."""
    for key in keys:
        sieve[key >> np.uint64(32) & np.uint64(len(sieve) - 1)] |= sieve_bits(key)


@kernel
def find_hits(units: Hashes, table: Table, keys: Keys, starts: Numbers, places: Numbers, hits: Hashes) -> int:
    """Write a row of key and start for each known window of a record, and return how many there are."""
    found = passed = integer(0)
    last = np.uint64(len(table.sieve) - 1)
    for row in range(len(table.widths)):
        seed, width = table.widths[row, 0], table.widths[row, 1]
        if row == 0 or seed != table.widths[row - 1, 0]:
            count, passed = window_keys(units, seed, keys), integer(0)
            for i in range(count):  # without a branch, so that the cache misses overlap
                places[i] = ~table.sieve[keys[i] >> np.uint64(32) & last] & sieve_bits(keys[i]) == 0
            for i in range(count):
                starts[np.uint64(passed)], keys[np.uint64(passed)] = i, keys[i]
                passed += places[i]
        while passed and starts[passed - 1] + width > len(units):
            passed -= 1
        if width != seed:
            keys_at(units, starts[:passed], width, keys)
        find_keys(table.known, keys[:passed], places)
        for i in range(passed):
            hits[np.uint64(found), 0], hits[np.uint64(found), 1] = places[i], starts[i]
            found += places[i] >= 0
    return found


@kernel
def count_families(
    texts: Texts, records: Numbers, families: Numbers, table: Table, longest: int, tallies: Hashes, touched: Flags
) -> None:
    """Keep a row for each key: how many families have it, and the last one plus 1. A family's records come together."""
    keys, starts, places = np.empty(longest, np.uint64), np.empty(longest, np.int64), np.empty(longest, np.int64)
    hits = np.empty((longest * len(table.widths) + 1, 2), np.uint32)
    for row in range(len(records)):
        units = texts.units[texts.offsets[records[row]] : texts.offsets[records[row] + 1]]
        count = find_hits(units, table, keys, starts, places, hits)
        touched[row] = count > 0
        for key in hits[:count, 0]:
            tallies[key, 0] += tallies[key, 1] != families[row] + 1
            tallies[key, 1] = families[row] + 1


@kernel
def examine(units: Hashes, needles: Needles, needle: int, desk: Desk, visit: int, pair: Numbers) -> bool:
    """Tell whether a needle counts in this visit's record. If so, describe it, with its longest run that counts."""
    windows = needles.windows[needles.offsets[needle] : needles.offsets[needle + 1]]
    first = needles.texts.offsets[needle]
    own = needles.texts.units[first : needles.texts.offsets[needle + 1]]
    covered = covered_own = reached = integer(0)
    whole, counting = needles.counts_whole[needle], False
    for row in range(len(windows)):
        key, start = windows[row, 0], integer(windows[row, 1])
        if desk.keys[key, 0] != visit:
            whole = False
        elif needles.worth[key] != CLEARED and start + needles.key_widths[key] > reached:
            start, reached = max(start, reached), start + needles.key_widths[key]
            covered += reached - start
            covered_own += integer(needles.own_before[first + reached]) - needles.own_before[first + start]
        counting |= desk.keys[key, 0] == visit and needles.worth[key] == COUNTS
    as_field = (whole and covered > 0) or covered_own >= needles.own_needed[needle]
    if not (as_field or counting):
        return False
    pair[NEEDLE], pair[AS_FIELD], pair[COVERED], pair[RUN_START], pair[RUN_END] = needle, as_field, covered, 0, 0
    end = integer(0)
    for row in range(len(windows)):
        key, start = windows[row, 0], integer(windows[row, 1])
        if desk.keys[key, 0] == visit and start + needles.key_widths[key] > end and evidence(needles, key, as_field):
            shift, end = desk.keys[key, 1] - start, start
            while end < min(len(own), len(units) - shift) and own[end] >> FLAG_BITS == units[end + shift] >> FLAG_BITS:
                end += 1
            while start > max(0, -shift) and own[start - 1] >> FLAG_BITS == units[start - 1 + shift] >> FLAG_BITS:
                start -= 1
            if end - start >= max(pair[RUN_END] - pair[RUN_START] + 1, needles.key_widths[key]):
                pair[RUN_START], pair[RUN_END] = start, end
    return bool(pair[RUN_END] > 0)  # the tokens themselves have been compared


@kernel
def evidence(needles: Needles, key: int, as_field: bool) -> bool:
    """Tell whether a key is part of the case against a record."""
    return bool(needles.worth[key] == COUNTS or (as_field and needles.worth[key] == STOCK))


@kernel
def find_pairs(
    texts: Texts,
    records: Numbers,
    table: Table,
    needles: Needles,
    longest: int,
    desk: Desk,
    pairs: Numbers,
    spans: Numbers,
) -> tuple[int, int]:
    """Write the pairs that count. Unless `spans` is empty, write record, needle, start and end of each of their hits.

    Return the number of each. If one fills its array, rows have been lost.
    """
    keys, starts, places = np.empty(longest, np.uint64), np.empty(longest, np.int64), np.empty(longest, np.int64)
    hits, woken = np.empty((longest * len(table.widths) + 1, 2), np.uint32), np.empty(len(desk.tallies), np.int64)
    paired = spanned = integer(0)
    for record in records:
        units = texts.units[texts.offsets[record] : texts.offsets[record + 1]]
        count, waiting = find_hits(units, table, keys, starts, places, hits), 0
        desk.visits[0] += 1
        visit = desk.visits[0]
        for hit in range(count):
            key = hits[hit, 0]
            if desk.keys[key, 0] != visit:
                desk.keys[key, 0], desk.keys[key, 1] = visit, hits[hit, 1]
                for wake in range(needles.wake_offsets[key], needles.wake_offsets[key + 1]):
                    needle = needles.wakes[wake, 0]
                    before = desk.tallies[needle, 1] if desk.tallies[needle, 0] == visit else 0
                    desk.tallies[needle, 0], desk.tallies[needle, 1] = visit, before + needles.wakes[wake, 1]
                    if before < needles.own_needed[needle] <= desk.tallies[needle, 1]:
                        woken[waiting] = needle
                        waiting += 1
        for needle in woken[:waiting]:
            if paired < len(pairs) and examine(units, needles, needle, desk, visit, pairs[paired]):
                pairs[paired, RECORD] = record
                if len(spans):
                    spanned = add_spans(needles, pairs[paired], hits[:count], desk, spans, spanned)
                paired += 1
    return paired, spanned


@kernel
def add_spans(needles: Needles, pair: Numbers, hits: Hashes, desk: Desk, spans: Numbers, count: int) -> int:
    """Append a pair's hits, those that overlap as one. Return the new count."""
    desk.visits[1] += 1
    for key in needles.windows[needles.offsets[pair[NEEDLE]] : needles.offsets[pair[NEEDLE] + 1], 0]:
        if evidence(needles, key, pair[AS_FIELD] > 0):
            desk.keys[key, 2] = desk.visits[1]
    first = count
    for hit in range(len(hits)):
        key, start = hits[hit, 0], hits[hit, 1]
        if desk.keys[key, 2] == desk.visits[1]:
            if count > first and spans[count - 1, 2] <= start <= spans[count - 1, 3]:
                spans[count - 1, 3] = max(spans[count - 1, 3], start + needles.key_widths[key])
            elif count < len(spans):
                spans[count, 0], spans[count, 1] = pair[RECORD], pair[NEEDLE]
                spans[count, 2], spans[count, 3] = start, start + needles.key_widths[key]
                count += 1
    return count
