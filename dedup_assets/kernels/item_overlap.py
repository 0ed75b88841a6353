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
RECORD, FIELD, AS_FIELD, COVERED, RUN_START, RUN_END, EARLY = range(7)

SEED = 8  # units. No window is shorter, or longer than 39.
_BASE = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)
_STRETCH = 2048


class WindowTable(NamedTuple):
    """Windows to look for. `sieve` has their seeds, which are hashes of their first units.

    `widths` has for each seed's lowest bits the widths of the windows that start so, a bit each.
    """

    sieve: Keys
    widths: Hashes
    known: KnownKeys


class PairLimits(NamedTuple):
    """A pair is wanted if it is among the first of its record in the field's group, or the first of its field."""

    groups: Numbers
    per_record: Numbers
    per_field: int


class FieldWindows(NamedTuple):
    """Field f has windows `offsets[f] : offsets[f + 1]`, each a row of key and start, in the order of their starts.

    Key k has rows `posting_offsets[k] : posting_offsets[k + 1]` of `postings`: a field, and what a hit adds to its
    tally. A field is verified when its tally reaches `own_needed`: how many of its own units make it count.
    """

    texts: Texts
    offsets: Numbers
    windows: Hashes
    key_widths: Bytes
    status: Bytes
    posting_offsets: Numbers
    postings: Hashes
    own_before: Hashes  # for each unit, how many before it are their field's own
    own_needed: Numbers
    counts_whole: Flags


class SearchState(NamedTuple):
    """One thread's state. It starts as zeros, and is stamped with the number of a visit, so it needs no clearing."""

    visits: Numbers
    keys: Hashes  # rows of the visit that hit a key, where, and the visit that chose it for cutting
    tallies: Numbers  # rows of a field's visit, its tally, and its pairs so far
    candidates: Numbers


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
def fill_table(units: Hashes, starts: Numbers, widths: Numbers, table: WindowTable) -> None:
    """Add windows to a table whose arrays start as zeros, and whose lengths are powers of two."""
    seeds = np.empty(len(units), np.uint32)
    hash_shingles(units, SEED, seeds)
    for row in range(len(starts)):
        seed = np.uint64(seeds[starts[row]])
        table.sieve[seed & np.uint64(len(table.sieve) - 1)] |= sieve_bits(seed)
        table.widths[seed & np.uint64(len(table.widths) - 1)] |= 1 << widths[row] - SEED


class HitBuffers(NamedTuple):
    """Working space for one stretch of a record."""

    seeds: Hashes
    starts: Numbers
    keys: Keys
    places: Numbers


@kernel
def new_hit_buffers() -> HitBuffers:
    """Allocate enough for every width of window at every start."""
    most = 32 * _STRETCH
    return HitBuffers(
        np.empty(_STRETCH, np.uint32), np.empty(most, np.int64), np.empty(most, np.uint64), np.empty(most, np.int64)
    )


@kernel
def find_hits(units: Hashes, first: int, table: WindowTable, hits: HitBuffers) -> int:
    """Leave the known windows that start in one stretch in `hits.places` and `.starts`. Return how many there are."""
    seeds, starts, keys, places = hits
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
    texts: Texts, records: Numbers, families: Numbers, table: WindowTable, tallies: Hashes, touched: Flags
) -> None:
    """Keep a row for each key: how many families have it, and the last one plus 1. A family's records come together."""
    hits = new_hit_buffers()
    for row in range(len(records)):
        units = texts.units[texts.offsets[records[row]] : texts.offsets[records[row] + 1]]
        for first in range(0, len(units), _STRETCH):
            for key in hits.places[: find_hits(units, first, table, hits)]:
                touched[row] = True
                tallies[key, 0] += tallies[key, 1] != families[row] + 1
                tallies[key, 1] = families[row] + 1


@kernel
def verify_field(
    units: Hashes, fields: FieldWindows, field: int, state: SearchState, visit: int, pair: Numbers
) -> bool:
    """Tell whether a field counts in this visit's record. If so, describe it, with its longest run that counts."""
    windows = fields.windows[fields.offsets[field] : fields.offsets[field + 1]]
    first = fields.texts.offsets[field]
    own = fields.texts.units[first : fields.texts.offsets[field + 1]]
    covered = covered_own = reached = integer(0)
    whole = fields.counts_whole[field]
    counting = False
    for row in range(len(windows)):
        key, start = windows[row, 0], integer(windows[row, 1])
        if state.keys[key, 0] != visit:
            whole = False
        elif fields.status[key] != CLEARED and start + fields.key_widths[key] > reached:
            start, reached = max(start, reached), start + fields.key_widths[key]  # the part that is not covered yet
            covered += reached - start
            covered_own += integer(fields.own_before[first + reached]) - fields.own_before[first + start]
        counting |= state.keys[key, 0] == visit and fields.status[key] == COUNTS
    as_field = (whole and covered > 0) or covered_own >= fields.own_needed[field]
    if not (as_field or counting):
        return False
    pair[FIELD], pair[AS_FIELD], pair[COVERED] = field, as_field, covered
    pair[RUN_START] = pair[RUN_END] = 0
    end = integer(0)
    for row in range(len(windows)):
        key, start = windows[row, 0], integer(windows[row, 1])
        if state.keys[key, 0] == visit and start + fields.key_widths[key] > end and is_evidence(fields, key, as_field):
            shift = state.keys[key, 1] - start
            end = start
            while end < min(len(own), len(units) - shift) and own[end] >> FLAG_BITS == units[end + shift] >> FLAG_BITS:
                end += 1
            while start > max(0, -shift) and own[start - 1] >> FLAG_BITS == units[start - 1 + shift] >> FLAG_BITS:
                start -= 1
            if end - start >= max(pair[RUN_END] - pair[RUN_START] + 1, fields.key_widths[key]):
                pair[RUN_START], pair[RUN_END] = start, end
    return bool(pair[RUN_END] > 0)  # the tokens themselves have been compared


@kernel
def is_evidence(fields: FieldWindows, key: int, as_field: bool) -> bool:
    """Tell whether a hit on a key shows that the record leaks."""
    return bool(fields.status[key] == COUNTS or (as_field and fields.status[key] != CLEARED))


@kernel
def find_candidates(
    units: Hashes, table: WindowTable, hits: HitBuffers, fields: FieldWindows, state: SearchState
) -> int:
    """Begin a visit: stamp a record's keys, and list the fields to verify in `state.candidates`. Count them."""
    state.visits[0] += 1
    visit = state.visits[0]
    waiting = 0
    for first in range(0, len(units), _STRETCH):
        for hit in range(find_hits(units, first, table, hits)):
            key = hits.places[hit]
            if state.keys[key, 0] != visit:
                state.keys[key, 0], state.keys[key, 1] = visit, hits.starts[hit]
                for row in range(fields.posting_offsets[key], fields.posting_offsets[key + 1]):
                    field = fields.postings[row, 0]
                    before = state.tallies[field, 1] if state.tallies[field, 0] == visit else 0
                    state.tallies[field, 0], state.tallies[field, 1] = visit, before + fields.postings[row, 1]
                    if before < fields.own_needed[field] <= state.tallies[field, 1]:
                        state.candidates[waiting] = field
                        waiting += 1
    return waiting


@kernel
def find_pairs(
    texts: Texts,
    records: Numbers,
    table: WindowTable,
    fields: FieldWindows,
    limits: PairLimits,
    state: SearchState,
    pairs: Numbers,
    spans: Numbers,
) -> tuple[int, int]:
    """Write the pairs that count. Unless `spans` is empty, write record, field, start and end of each of their hits.

    Return the number of each. If one fills its array, rows have been lost.
    """
    hits = new_hit_buffers()
    in_group = np.zeros(limits.groups.max() + 1 if len(limits.groups) else 0, np.int64)
    paired = spanned = integer(0)
    for record in records:
        units = texts.units[texts.offsets[record] : texts.offsets[record + 1]]
        candidates = state.candidates[: find_candidates(units, table, hits, fields, state)]
        for field in candidates:
            in_group[limits.groups[field]] = 0
        for field in candidates:
            early = in_group[limits.groups[field]] < limits.per_record[record]
            wanted = paired < len(pairs) and (early or state.tallies[field, 2] < limits.per_field)
            if wanted and verify_field(units, fields, field, state, state.visits[0], pairs[paired]):
                pairs[paired, RECORD], pairs[paired, EARLY] = record, early
                in_group[limits.groups[field]] += 1
                state.tallies[field, 2] += 1
                if len(spans):
                    spanned = add_spans(units, table, hits, fields, pairs[paired], state, spans, spanned)
                paired += 1
    return paired, spanned


@kernel
def add_spans(
    units: Hashes,
    table: WindowTable,
    hits: HitBuffers,
    fields: FieldWindows,
    pair: Numbers,
    state: SearchState,
    spans: Numbers,
    count: int,
) -> int:
    """Append a pair's hits, those that overlap as one. Return the new count."""
    state.visits[1] += 1
    begun = count
    earliest = len(units)
    for key in fields.windows[fields.offsets[pair[FIELD]] : fields.offsets[pair[FIELD] + 1], 0]:
        if state.keys[key, 0] == state.visits[0] and is_evidence(fields, key, pair[AS_FIELD] > 0):
            earliest = min(earliest, integer(state.keys[key, 1]))
            state.keys[key, 2] = state.visits[1]
    for first in range(earliest, len(units), _STRETCH):
        for hit in range(find_hits(units, first, table, hits)):
            key, start = hits.places[hit], hits.starts[hit]
            if state.keys[key, 2] == state.visits[1]:
                if count > begun and start <= spans[count - 1, 3]:
                    spans[count - 1, 3] = max(spans[count - 1, 3], start + fields.key_widths[key])
                elif count < len(spans):
                    spans[count, 0], spans[count, 1] = pair[RECORD], pair[FIELD]
                    spans[count, 2], spans[count, 3] = start, start + fields.key_widths[key]
                    count += 1
    return count
