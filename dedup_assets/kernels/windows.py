"""Windows of tokens that occur more than once, found exactly without counting every one.

A window's anchor is its lowest-hashing run of tokens. Equal windows have equal anchors, so only windows of one anchor
need comparing. Neighbouring windows mostly share their anchor, and travel as one entry. Places count across records.
"""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers, integer, kernel
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.tokens import COUNTED, FLAG_BITS, mix
from dedup_assets.kernels.vectors import prefetch, trailing_zeros

COUNT_BITS = 8  # a run of windows is its first place, and below that their number
NEAR_SHIFT = 6

# Columns that describe a distinct content or window of one anchor. The last two are where its windows and runs lie.
_WEIGHT, _LAST_ROW, _FIRST, _WINDOWS, _RUNS = range(5)
_CHUNK = 2048
_AHEAD = 12  # entries whose tokens are being fetched
_BASE = np.uint64(0x9E3779B97F4A7C15)
_COUNT = np.uint64((1 << COUNT_BITS) - 1)


class Layout(NamedTuple):
    """Row r has the places `starts[r] : starts[r + 1]`. `near[place >> NEAR_SHIFT]` is a row at or just before one."""

    records: Numbers
    salts: Keys
    starts: Numbers
    near: Hashes
    window: int
    bits: int


@kernel
def anchor_choices(window: int) -> int:
    """Return how many runs of a window may be its anchor."""
    return min(window // 2 + 1, 128)


@kernel
def power(exponent: int) -> np.uint64:
    """Raise the base of the rolling hash."""
    result = np.uint64(1)
    for _ in range(exponent):
        result *= _BASE
    return result


@kernel
def roll(units: Hashes, prefixes: Keys) -> None:
    """Hash every prefix. The hash of `units[a:b]` is then `prefixes[b] - prefixes[a] * power(b - a)`."""
    value = prefixes[0] = np.uint64(0)
    for i in range(len(units)):
        value = prefixes[i + 1] = value * _BASE + np.uint64(units[i] >> FLAG_BITS)


@kernel
def lower_of(left: Hashes, right: Hashes, out: Hashes) -> None:
    """Take the lower of each pair."""
    for i in range(len(out)):
        out[i] = min(left[i], right[i])


@kernel
def anchored_entries(texts: Texts, layout: Layout, first_row: int, end_row: int, out: Keys) -> int:
    """Write an entry for each run of windows with one anchor: the anchor over the place, the content over the count."""
    window = layout.window
    choices = anchor_choices(layout.window)
    low = np.uint64((1 << layout.bits) - 1)
    length = window - choices + 1
    prefixes = np.empty(_CHUNK + window, np.uint64)
    order, spare = np.empty(_CHUNK, np.uint32), np.empty(_CHUNK, np.uint32)
    anchor_power = power(length)
    powers = np.empty(choices + 1, np.uint64)
    for more in range(len(powers)):
        powers[more] = power(window + more - 1)
    filled = 0
    for row in range(first_row, end_row):
        first, end = texts.offsets[layout.records[row]], texts.offsets[layout.records[row] + 1]
        salt = layout.salts[row]
        for chunk in range(first, end - window + 1, _CHUNK - choices):
            windows = min(_CHUNK - choices, end - window + 1 - chunk)
            roll(texts.units[chunk : chunk + windows + window - 1], prefixes)
            ends = prefixes[length:]
            place = np.uint64(layout.starts[row] + chunk - first)
            for i in range(windows + choices - 1):
                hashed = (ends[i] - prefixes[i] * anchor_power) * _BASE >> np.uint64(32)
                order[i] = hashed & ~np.uint64(_CHUNK - 1) | np.uint64(i)
            # The minimum of each window's choices, by doubling: every pass is a plain vector loop.
            reach = 1
            while reach < choices:
                step = min(reach, choices - reach)
                reach += step
                lower_of(order, order[step:], spare[: windows + choices - reach])
                order, spare = spare, order
            runs = 1
            spare[0] = 0
            ahead = order[1:]
            for i in range(windows - 1):
                spare[np.uint64(runs)] = i + 1
                runs += ahead[i] != order[i]
            spare[runs] = windows
            for run in range(runs):
                start = np.uint64(spare[run])
                count = np.uint64(spare[run + 1]) - start
                anchor = order[start] & np.uint32(_CHUNK - 1)
                key = mix(ends[anchor] - prefixes[anchor] * anchor_power + salt)
                content = mix(prefixes[start + count + np.uint64(window - 1)] - prefixes[start] * powers[count])
                out[np.uint64(filled), 0] = key & ~low | place + start
                out[np.uint64(filled), 1] = content & ~_COUNT | count
                filled += 1
    return filled


@kernel
def crowded_entries(entries: Keys, order: Keys, bits: int, at_least: int, out: Keys) -> tuple[int, int]:
    """Copy the entries whose anchor has `at_least` of them. Return their number, and the most that one has.

    `order` is sorted, and has each entry's anchor over its row.
    """
    filled = opened = largest = 0
    for i in range(len(order)):
        row = order[i] & np.uint64((1 << bits) - 1)
        out[filled, 0], out[filled, 1] = entries[row, 0], entries[row, 1]
        filled += 1
        closes = i + 1 == len(order) or (order[i] ^ order[i + 1]) >> np.uint64(bits) != 0
        largest = max(largest, filled - opened)
        filled = opened if closes and filled - opened < at_least else filled
        opened = filled if closes else opened
    return filled, largest


@kernel
def trace_entries(texts: Texts, layout: Layout, entries: Keys, rows: Numbers, addresses: Numbers) -> None:
    """Find each entry's row, and its place among the units. In passes, so that their cache misses overlap."""
    low = np.uint64((1 << layout.bits) - 1)
    near = layout.near
    starts = layout.starts
    for i in range(len(entries)):
        rows[i] = near[(entries[i, 0] & low) >> np.uint64(NEAR_SHIFT)]
    for i in range(len(entries)):
        rows[i] += starts[np.uint64(rows[i] + 1)] <= integer(entries[i, 0] & low)
    for i in range(len(entries)):
        while starts[np.uint64(rows[i] + 1)] <= integer(entries[i, 0] & low):
            rows[i] += 1
        addresses[i] = texts.offsets[layout.records[rows[i]]] + integer(entries[i, 0] & low) - starts[rows[i]]


@kernel
def table_size(count: int) -> int:
    """Return a power of two with slots to spare."""
    size = 4
    while size < 3 * count:
        size *= 2
    return size


@kernel
def get_or_insert(keys: Keys, values: Numbers, last: int, key: np.uint64, new: int) -> int:
    """Return the value that a small hash table has for a key, entering `new` if it has none."""
    place = integer(key >> np.uint64(32)) & last
    while values[place] >= 0 and keys[place] != key:
        place = (place + 1) & last
    if values[place] < 0:
        keys[place], values[place] = key, new
    return integer(values[place])


@kernel
def recurring_windows(
    texts: Texts,
    layout: Layout,
    entries: Keys,
    eligible: Flags,
    at_least: int,
    largest: int,
    runs: Keys,
    origins: Numbers,
) -> int:
    """From sorted entries, write the runs of windows that occur `at_least` times, and where each first occurs.

    Unless `eligible` is empty, each row that it flags counts once and others not at all. No anchor has over `largest`
    entries.
    """
    window = layout.window
    low = np.uint64((1 << layout.bits) - 1)
    shift = np.uint64(layout.bits)
    rows, addresses = np.empty(len(entries), np.int64), np.empty(len(entries), np.int64)
    trace_entries(texts, layout, entries, rows, addresses)
    most = largest * anchor_choices(window)
    units = texts.units
    by_row = len(eligible) > 0
    keys, values = np.empty(table_size(most), np.uint64), np.empty(table_size(most), np.int64)
    contents = np.empty((largest, 6), np.int64)
    content_of = np.empty(largest, np.int64)
    found = np.empty((most, 3), np.int64)
    found_of = np.empty(most, np.int64)
    prefixes = np.empty(window + anchor_choices(window) + 1, np.uint64)
    window_power = power(window)
    filled = end = fetched = 0
    while end < len(entries):
        start = end
        while end < len(entries) and (entries[end, 0] ^ entries[start, 0]) >> shift == 0:
            end += 1
        while fetched < min(end + _AHEAD, len(entries)):
            if entries[fetched, 1] != entries[fetched - 1, 1]:
                for step in range(0, 80, 16):
                    prefetch(units, addresses[fetched] + step)
            fetched += 1

        last = table_size(end - start) - 1
        distinct = 0
        windows = 0
        for i in range(last + 1):
            values[i] = -1
        for entry in range(start, end):
            content = content_of[entry - start] = get_or_insert(keys, values, last, entries[entry, 1], distinct)
            if content == distinct:
                contents[content, _WEIGHT], contents[content, _LAST_ROW] = 0, -1
                contents[content, _FIRST], contents[content, _WINDOWS] = entry, windows
                distinct += 1
                windows += integer(entries[entry, 1] & _COUNT)
            if not by_row or (rows[entry] != contents[content, _LAST_ROW] and eligible[rows[entry]]):
                contents[content, _WEIGHT] += 1
                contents[content, _LAST_ROW] = rows[entry]
        if distinct == 1:
            for entry in range(start, end if contents[0, _WEIGHT] >= at_least else start):
                runs[filled] = (entries[entry, 0] & low) << np.uint64(COUNT_BITS) | entries[entry, 1] & _COUNT
                origins[filled] = entries[start, 0] & low
                filled += 1
            continue

        last = table_size(windows) - 1
        known = 0
        for i in range(last + 1):
            values[i] = -1
        for content in range(distinct):
            entry = contents[content, _FIRST]
            weight = contents[content, _WEIGHT]
            first = contents[content, _WINDOWS]
            place, count = integer(entries[entry, 0] & low), integer(entries[entry, 1] & _COUNT)
            roll(units[addresses[entry] : addresses[entry] + count + window - 1], prefixes)
            for i in range(count):
                key = mix(prefixes[np.uint64(i + window)] - prefixes[i] * window_power)
                own = np.uint64(get_or_insert(keys, values, last, key, known))
                found_of[np.uint64(first + i)] = own
                if integer(own) == known:
                    found[own, _WEIGHT], found[own, _LAST_ROW], found[own, _FIRST] = 0, -1, place + i
                    known += 1
                found[own, _WEIGHT] += weight - (by_row & (weight > 0) & (found[own, _LAST_ROW] == rows[entry]))
                found[own, _LAST_ROW] = contents[content, _LAST_ROW]
        for entry in range(start, end):
            content = content_of[entry - start]
            place = entries[entry, 0] & low
            if entry != contents[content, _FIRST]:
                moved = place - (entries[contents[content, _FIRST], 0] & low) << np.uint64(COUNT_BITS)
                for run in range(contents[content, _RUNS], contents[content, _RUNS + 1]):
                    runs[filled], origins[filled] = runs[run] + moved, origins[run]
                    filled += 1
                continue
            contents[content, _RUNS] = filled
            expected = -1
            for i in range(integer(entries[entry, 1] & _COUNT)):
                own = np.uint64(found_of[np.uint64(contents[content, _WINDOWS] + i)])
                if found[own, _WEIGHT] < at_least:
                    expected = -1
                    continue
                if found[own, _FIRST] != expected:
                    runs[filled], origins[filled] = place + np.uint64(i) << np.uint64(COUNT_BITS), found[own, _FIRST]
                    filled += 1
                runs[filled - 1] += np.uint64(1)
                expected = found[own, _FIRST] + 1
            contents[content, _RUNS + 1] = filled
    return filled


@kernel
def cover(spans: Numbers, bitmap: Keys) -> None:
    """Set a bit for every place from each start to its end."""
    for row in range(len(spans)):
        prefetch(bitmap, spans[min(row + 2 * _AHEAD, len(spans) - 1), 0] >> 6)
        start, end = spans[row, 0], spans[row, 1]
        for word in range(start >> 6, (end + 63) >> 6):
            below, above = np.uint64(max(start - 64 * word, 0)), np.uint64(max(64 * word + 64 - end, 0))
            bitmap[word] |= (~np.uint64(0) << below) & (~np.uint64(0) >> above)


@kernel
def covered_spans(records: Numbers, bounds: Numbers, bitmap: Keys, out: Numbers) -> int:
    """Write record, start and end for each stretch of set bits, as far as they fit in `out`. Return their number."""
    count = 0
    for row in range(len(records)):
        first, end = bounds[row, 0], bounds[row, 1]
        place = first
        opened = -1
        while place < end:
            word = bitmap[place >> 6] if opened < 0 else ~bitmap[place >> 6]
            skipped = trailing_zeros(word >> np.uint64(place & 63))
            if skipped == 64:
                place = (place | 63) + 1
            else:
                place += skipped
            if opened >= 0 and (skipped < 64 or place >= end):
                if count < len(out):
                    out[count, 0], out[count, 1], out[count, 2] = records[row], opened - first, min(place, end) - first
                count = count + 1
                opened = -1
            elif skipped < 64 and place < end:
                opened = place
    return count


@kernel
def describe_spans(texts: Texts, spans: Numbers, tokens: Numbers, keys: Keys) -> None:
    """Count and hash the tokens of each row of record, start and end."""
    for row in range(len(spans)):
        first = texts.offsets[spans[row, 0]]
        units = texts.units[first + spans[row, 1] : first + spans[row, 2]]
        key = np.uint64(0)
        counted = 0
        for i in range(len(units)):
            key += mix(np.uint64(i) << np.uint64(32) | np.uint64(units[i] >> FLAG_BITS))
            counted += units[i] & COUNTED != 0
        tokens[row], keys[row] = counted, key
