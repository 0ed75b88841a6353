"""Finding the windows of evaluation items in training records."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Bytes, Flags, Hashes, Keys, Numbers, integer, kernel
from dedup_assets.kernels.keys import KnownKeys, find_keys
from dedup_assets.kernels.shingles import Texts, hash_shingles
from dedup_assets.kernels.tokens import FLAG_BITS, mix
from dedup_assets.kernels.vectors import trailing_zeros

# A key's status.
STOCK, MOSTLY_STOCK, COUNTS, CLEARED = range(4)
# The columns of a found pair.
RECORD, NEEDLE, AS_FIELD, COVERED, RUN_START, RUN_END, EARLY = range(7)

SEED = 8  # units. No window is shorter, or longer than 39.
_BASE = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)
_STRETCH = 2048


class Table(NamedTuple):
    """Windows to look for. `sieve` has their seeds, which are hashes of their first units.

    `widths` has for each seed's lowest bits the widths of the windows that start so, a bit each.
    """

    sieve: Keys
    widths: Hashes
    known: KnownKeys


class Quota(NamedTuple):
    """A pair is wanted if it is among the first of its record in the needle's group, or the first of its needle."""

    groups: Numbers
    per_record: Numbers
    per_needle: int


class Needles(NamedTuple):
    """Needle n has windows `offsets[n] : offsets[n + 1]`, each a row of key and start, in the order of their starts.

    A hit on key k adds to the tallies of rows `wake_offsets[k] : wake_offsets[k + 1]` of `wakes`, each a needle and an
    amount. A needle is verified when its tally reaches `own_needed`: how many of its own units make it count.
    """

    texts: Texts
    offsets: Numbers
    windows: Hashes
    key_widths: Bytes
    worth: Bytes
    wake_offsets: Numbers
    wakes: Hashes
    own_before: Hashes  # for each unit, how many before it are their needle's own
    own_needed: Numbers
    counts_whole: Flags


class Desk(NamedTuple):
    """One thread's state. It starts as zeros, and is stamped with the number of a visit, so it needs no clearing."""

    visits: Numbers
    keys: Hashes  # rows of the visit that hit a key, where, and the visit that chose it for cutting
    tallies: Numbers  # rows of a needle's visit, its tally, and its pairs so far
    woken: Numbers


@kernel
def window_key(units: Hashes, start: int, width: int) -> np.uint64:
    """Hash a window."""
    rolling = np.uint64(width)
    for place in range(start, start + width):
        rolling = rolling * _BASE + np.uint64(units[np.uint64(place)] >> FLAG_BITS)
    return mix(rolling)


@kernel
def window_keys(units: Hashes, starts: Numbers, widths: Numbers, out: Keys) -> None:
    """Hash many windows."""
    for row in range(len(starts)):
        out[row] = window_key(units, starts[row], widths[row])


@kernel
def sieve_bits(seed: np.uint64) -> np.uint64:
    """Return a seed's two bits in its word of the sieve."""
    return _ONE << (seed >> np.uint64(26)) | _ONE << (seed >> np.uint64(20) & np.uint64(63))


@kernel
def fill_table(units: Hashes, starts: Numbers, widths: Numbers, table: Table) -> None:
    """Add windows to a table whose arrays start as zeros, and whose lengths are powers of two."""
    seeds = np.empty(len(units), np.uint32)
    hash_shingles(units, SEED, seeds)
    for row in range(len(starts)):
        seed = np.uint64(seeds[starts[row]])
        table.sieve[seed & np.uint64(len(table.sieve) - 1)] |= sieve_bits(seed)
        table.widths[seed & np.uint64(len(table.widths) - 1)] |= 1 << widths[row] - SEED


class Finder(NamedTuple):
    """Working space for one stretch of a record."""

    seeds: Hashes
    starts: Numbers
    keys: Keys
    places: Numbers


@kernel
def new_finder() -> Finder:
    """Allocate room for every width of window at every start."""
    most = 32 * _STRETCH
    return Finder(
        np.empty(_STRETCH, np.uint32), np.empty(most, np.int64), np.empty(most, np.uint64), np.empty(most, np.int64)
    )


@kernel
def find_hits(units: Hashes, first: int, table: Table, finder: Finder) -> int:
    """Leave the known windows that start in one stretch in `finder.places` and `.starts`. Return how many there are."""
    seeds, starts, keys, places = finder
    count = hash_shingles(units[first : first + _STRETCH + SEED - 1], SEED, seeds)
    passed = np.uint64(0)
    words, slots = np.uint64(len(table.sieve) - 1), np.uint64(len(table.widths) - 1)
    # Short loops without a branch, so that their cache misses overlap.
    for i in range(count):
        places[i] = ~table.sieve[np.uint64(seeds[i]) & words] & sieve_bits(np.uint64(seeds[i])) == 0
    for i in range(count):
        sifted, places[passed] = places[i], i
        passed += np.uint64(sifted)
    for i in range(passed):
        seeds[i] = table.widths[np.uint64(seeds[np.uint64(places[i])]) & slots]
    tried = found = integer(0)
    for i in range(passed):
        widths = np.uint64(seeds[i])
        start = first + places[i]
        while widths and start + SEED + trailing_zeros(widths) <= len(units):
            keys[tried] = window_key(units, start, SEED + trailing_zeros(widths))
            starts[tried] = start
            widths &= widths - _ONE
            tried += 1
    find_keys(table.known, keys[:tried], places)
    for i in range(tried):
        key = places[i]
        places[np.uint64(found)], starts[np.uint64(found)] = key, starts[i]
        found += key >= 0
    return found


@kernel
def count_families(
    texts: Texts, records: Numbers, families: Numbers, table: Table, tallies: Hashes, touched: Flags
) -> None:
    """Keep a row for each key: how many families have it, and the last one plus 1. A family's records come together."""
    finder = new_finder()
    for row in range(len(records)):
        units = texts.units[texts.offsets[records[row]] : texts.offsets[records[row] + 1]]
        for first in range(0, len(units), _STRETCH):
            for key in finder.places[: find_hits(units, first, table, finder)]:
                touched[row] = True
                tallies[key, 0] += tallies[key, 1] != families[row] + 1
                tallies[key, 1] = families[row] + 1


@kernel
def examine(units: Hashes, needles: Needles, needle: int, desk: Desk, visit: int, pair: Numbers) -> bool:
    """Tell whether a needle counts in this visit's record. If so, describe it, with its longest run that counts."""
    windows = needles.windows[needles.offsets[needle] : needles.offsets[needle + 1]]
    first = needles.texts.offsets[needle]
    own = needles.texts.units[first : needles.texts.offsets[needle + 1]]
    covered = covered_own = reached = integer(0)
    whole = needles.counts_whole[needle]
    counting = False
    for row in range(len(windows)):
        key, start = windows[row, 0], integer(windows[row, 1])
        if desk.keys[key, 0] != visit:
            whole = False
        elif needles.worth[key] != CLEARED and start + needles.key_widths[key] > reached:
            start, reached = max(start, reached), start + needles.key_widths[key]  # the part that is not covered yet
            covered += reached - start
            covered_own += integer(needles.own_before[first + reached]) - needles.own_before[first + start]
        counting |= desk.keys[key, 0] == visit and needles.worth[key] == COUNTS
    as_field = (whole and covered > 0) or covered_own >= needles.own_needed[needle]
    if not (as_field or counting):
        return False
    pair[NEEDLE], pair[AS_FIELD], pair[COVERED] = needle, as_field, covered
    pair[RUN_START] = pair[RUN_END] = 0
    end = integer(0)
    for row in range(len(windows)):
        key, start = windows[row, 0], integer(windows[row, 1])
        if desk.keys[key, 0] == visit and start + needles.key_widths[key] > end and evidence(needles, key, as_field):
            shift = desk.keys[key, 1] - start
            end = start
            while end < min(len(own), len(units) - shift) and own[end] >> FLAG_BITS == units[end + shift] >> FLAG_BITS:
                end += 1
            while start > max(0, -shift) and own[start - 1] >> FLAG_BITS == units[start - 1 + shift] >> FLAG_BITS:
                start -= 1
            if end - start >= max(pair[RUN_END] - pair[RUN_START] + 1, needles.key_widths[key]):
                pair[RUN_START], pair[RUN_END] = start, end
    return bool(pair[RUN_END] > 0)  # the tokens themselves have been compared


@kernel
def evidence(needles: Needles, key: int, as_field: bool) -> bool:
    """Tell whether a hit on a key shows that the record leaks."""
    return bool(needles.worth[key] == COUNTS or (as_field and needles.worth[key] != CLEARED))


@kernel
def wake(units: Hashes, table: Table, finder: Finder, needles: Needles, desk: Desk) -> int:
    """Begin a visit: stamp a record's keys, and list the needles to verify in `desk.woken`. Return their number."""
    desk.visits[0] += 1
    visit = desk.visits[0]
    waiting = 0
    for first in range(0, len(units), _STRETCH):
        for hit in range(find_hits(units, first, table, finder)):
            key = finder.places[hit]
            if desk.keys[key, 0] != visit:
                desk.keys[key, 0], desk.keys[key, 1] = visit, finder.starts[hit]
                for row in range(needles.wake_offsets[key], needles.wake_offsets[key + 1]):
                    needle = needles.wakes[row, 0]
                    before = desk.tallies[needle, 1] if desk.tallies[needle, 0] == visit else 0
                    desk.tallies[needle, 0], desk.tallies[needle, 1] = visit, before + needles.wakes[row, 1]
                    if before < needles.own_needed[needle] <= desk.tallies[needle, 1]:
                        desk.woken[waiting] = needle
                        waiting += 1
    return waiting


@kernel
def find_pairs(
    texts: Texts,
    records: Numbers,
    table: Table,
    needles: Needles,
    quota: Quota,
    desk: Desk,
    pairs: Numbers,
    spans: Numbers,
) -> tuple[int, int]:
    """Write the pairs that count. Unless `spans` is empty, write record, needle, start and end of each of their hits.

    Return the number of each. If one fills its array, rows have been lost.
    """
    finder = new_finder()
    in_group = np.zeros(quota.groups.max() + 1 if len(quota.groups) else 0, np.int64)
    paired = spanned = integer(0)
    for record in records:
        units = texts.units[texts.offsets[record] : texts.offsets[record + 1]]
        woken = desk.woken[: wake(units, table, finder, needles, desk)]
        for needle in woken:
            in_group[quota.groups[needle]] = 0
        for needle in woken:
            early = in_group[quota.groups[needle]] < quota.per_record[record]
            wanted = paired < len(pairs) and (early or desk.tallies[needle, 2] < quota.per_needle)
            if wanted and examine(units, needles, needle, desk, desk.visits[0], pairs[paired]):
                pairs[paired, RECORD], pairs[paired, EARLY] = record, early
                in_group[quota.groups[needle]] += 1
                desk.tallies[needle, 2] += 1
                if len(spans):
                    spanned = add_spans(units, table, finder, needles, pairs[paired], desk, spans, spanned)
                paired += 1
    return paired, spanned


@kernel
def add_spans(
    units: Hashes, table: Table, finder: Finder, needles: Needles, pair: Numbers, desk: Desk, spans: Numbers, count: int
) -> int:
    """Append a pair's hits, those that overlap as one. Return the new count."""
    desk.visits[1] += 1
    begun = count
    earliest = len(units)
    for key in needles.windows[needles.offsets[pair[NEEDLE]] : needles.offsets[pair[NEEDLE] + 1], 0]:
        if desk.keys[key, 0] == desk.visits[0] and evidence(needles, key, pair[AS_FIELD] > 0):
            earliest = min(earliest, integer(desk.keys[key, 1]))
            desk.keys[key, 2] = desk.visits[1]
    for first in range(earliest, len(units), _STRETCH):
        for hit in range(find_hits(units, first, table, finder)):
            key, start = finder.places[hit], finder.starts[hit]
            if desk.keys[key, 2] == desk.visits[1]:
                if count > begun and start <= spans[count - 1, 3]:
                    spans[count - 1, 3] = max(spans[count - 1, 3], start + needles.key_widths[key])
                elif count < len(spans):
                    spans[count, 0], spans[count, 1] = pair[RECORD], pair[NEEDLE]
                    spans[count, 2], spans[count, 3] = start, start + needles.key_widths[key]
                    count += 1
    return count
