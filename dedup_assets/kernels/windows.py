"""Windows of tokens that occur more than once, found exactly without counting every one.

A window's anchor is its lowest-hashing run of tokens. Equal windows have equal anchors, so only windows of one anchor
need comparing. Neighbouring windows mostly share their anchor, and travel as one entry. Places count through all the
records.
"""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers, integer, kernel
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.tokens import COUNTED, FLAG_BITS, mix
from dedup_assets.kernels.vectors import trailing_zeros

COUNT_BITS = 8  # a run of windows is its first place, and below that their number
NEAR_SHIFT = 6

_BASE = np.uint64(0x9E3779B97F4A7C15)
_COUNT = np.uint64((1 << COUNT_BITS) - 1)


class Layout(NamedTuple):
    """Row r has the places `starts[r] : starts[r + 1]`.

    `near[place >> NEAR_SHIFT]` is a row at or just before a place.
    """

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
def anchored_entries(texts: Texts, layout: Layout, first_row: int, end_row: int, longest: int, out: Keys) -> int:
    """Write an entry for each run of windows with one anchor: the anchor over the place, and the content over the count."""
    window, choices, low = layout.window, anchor_choices(layout.window), np.uint64((1 << layout.bits) - 1)
    length = window - choices + 1
    prefixes, order, spare = (
        np.empty(longest + 1, np.uint64),
        np.empty(longest, np.uint64),
        np.empty(longest, np.uint64),
    )
    anchor_power, powers = power(length), np.empty(choices + 1, np.uint64)
    for count in range(len(powers)):
        powers[count] = power(window + count - 1)
    filled = 0
    for row in range(first_row, end_row):
        units = texts.units[texts.offsets[layout.records[row]] : texts.offsets[layout.records[row] + 1]]
        windows, salt = len(units) - window + 1, layout.salts[row]
        if windows < 1:
            continue
        roll(units, prefixes)
        ends = prefixes[length:]
        for i in range(windows + choices - 1):
            order[i] = mix(ends[i] - prefixes[i] * anchor_power) << np.uint64(32) | np.uint64(i)
        # The minimum of each window's choices, by doubling: every pass is a plain vector loop.
        reach = 1
        while reach < choices:
            step = min(reach, choices - reach)
            reach += step
            ahead = order[step:]
            for i in range(windows + choices - reach):
                spare[i] = min(order[i], ahead[i])
            order, spare = spare, order
        runs = 1
        spare[0], ahead = 0, order[1:]
        for i in range(windows - 1):
            spare[np.uint64(runs)] = i + 1
            runs += ahead[i] != order[i]
        for run in range(runs):
            start = spare[run]
            count = (integer(spare[run + 1]) if run + 1 < runs else windows) - integer(start)
            anchor = order[start] & np.uint64(0xFFFFFFFF)
            key = mix(ends[anchor] - prefixes[anchor] * anchor_power + salt)
            content = mix(prefixes[start + np.uint64(count + window - 1)] - prefixes[start] * powers[count] + salt)
            out[filled, 0] = key & ~low | np.uint64(layout.starts[row]) + start
            out[filled, 1] = content & ~_COUNT | np.uint64(count)
            filled += 1
    return filled


@kernel
def row_of(layout: Layout, place: int) -> int:
    """Return the row that a place lies in."""
    row = integer(layout.near[place >> NEAR_SHIFT])
    while layout.starts[row + 1] <= place:
        row += 1
    return row


@kernel
def table_size(count: int) -> int:
    """Return a power of two with room to spare."""
    size = 4
    while size < 3 * count:
        size *= 2
    return size


@kernel
def seat(keys: Keys, values: Numbers, last: int, key: np.uint64, new: int) -> int:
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
    voters: Flags,
    at_least: int,
    largest: int,
    runs: Keys,
    origins: Numbers,
) -> int:
    """From sorted entries, write the runs of windows that occur `at_least` times, with the place where each first occurs.

    Unless `voters` is empty, each row that it flags counts once and others not at all. `largest` bounds one anchor's
    windows.
    """
    window, low, shift = layout.window, np.uint64((1 << layout.bits) - 1), np.uint64(layout.bits)
    keys, values = np.empty(table_size(largest), np.uint64), np.empty(table_size(largest), np.int64)
    # For each distinct content and then each distinct window: its weight, its last voter and its first occurrence.
    contents, found = np.empty((largest, 4), np.int64), np.empty((largest, 3), np.int64)
    content_of, found_of = np.empty(largest, np.int64), np.empty(largest, np.int64)
    prefixes, window_power = np.empty(window + anchor_choices(window) + 1, np.uint64), power(window)
    filled = end = 0
    while end < len(entries):
        start = end
        while end < len(entries) and (entries[end, 0] ^ entries[start, 0]) >> shift == 0:
            end += 1
        if end - start < at_least:
            continue
        last, distinct, windows = table_size(end - start) - 1, 0, 0
        for i in range(last + 1):
            values[i] = -1
        for entry in range(start, end):
            content = content_of[entry - start] = seat(keys, values, last, entries[entry, 1], distinct)
            if content == distinct:
                contents[content, 0], contents[content, 1], contents[content, 2], contents[content, 3] = (
                    0,
                    -1,
                    entry,
                    windows,
                )
                distinct += 1
                windows += integer(entries[entry, 1] & _COUNT)
            voter = row_of(layout, integer(entries[entry, 0] & low)) if len(voters) else entry
            if voter != contents[content, 1] and (len(voters) == 0 or voters[voter]):
                contents[content, 0] += 1
                contents[content, 1] = voter
        if distinct == 1:
            for entry in range(start, end if contents[0, 0] >= at_least else start):
                runs[filled] = (entries[entry, 0] & low) << np.uint64(COUNT_BITS) | entries[entry, 1] & _COUNT
                origins[filled] = entries[start, 0] & low
                filled += 1
            continue

        last, known = table_size(windows) - 1, 0
        for i in range(last + 1):
            values[i] = -1
        for content in range(distinct):
            entry = contents[content, 2]
            place, count = integer(entries[entry, 0] & low), integer(entries[entry, 1] & _COUNT)
            row = row_of(layout, place)
            first = texts.offsets[layout.records[row]] + place - layout.starts[row]
            roll(texts.units[first : first + count + window - 1], prefixes)
            for i in range(count):
                key = mix(prefixes[i + window] - prefixes[i] * window_power + layout.salts[row])
                own = found_of[contents[content, 3] + i] = seat(keys, values, last, key, known)
                if own == known:
                    found[own, 0], found[own, 1], found[own, 2] = 0, -1, place + i
                    known += 1
                found[own, 0] += contents[content, 0] - (
                    len(voters) > 0 and contents[content, 0] > 0 and found[own, 1] == row
                )
                found[own, 1] = contents[content, 1]
        for entry in range(start, end):
            place, first = integer(entries[entry, 0] & low), contents[content_of[entry - start], 3]
            expected = -1
            for i in range(integer(entries[entry, 1] & _COUNT)):
                own = found_of[first + i]
                if found[own, 0] < at_least:
                    expected = -1
                    continue
                if found[own, 2] != expected:
                    runs[filled], origins[filled] = (place + i) << COUNT_BITS, found[own, 2]
                    filled += 1
                runs[filled - 1] += np.uint64(1)
                expected = found[own, 2] + 1
    return filled


@kernel
def cover(runs: Keys, window: int, bitmap: Keys) -> None:
    """Set a bit for every token of the runs' windows."""
    for run in runs:
        start = integer(run >> np.uint64(COUNT_BITS))
        end = start + integer(run & _COUNT) + window - 1
        for word in range(start >> 6, (end + 63) >> 6):
            below, above = np.uint64(max(start - 64 * word, 0)), np.uint64(max(64 * word + 64 - end, 0))
            bitmap[word] |= (~np.uint64(0) << below) & (~np.uint64(0) >> above)


@kernel
def covered_spans(layout: Layout, bitmap: Keys, out: Numbers) -> int:
    """Write row, start and end for each stretch of set bits within a record. Return their number."""
    count = 0
    for row in range(len(layout.records)):
        first, end = layout.starts[row], layout.starts[row + 1]
        place, opened = first, -1
        while place < end:
            word = bitmap[place >> 6] if opened < 0 else ~bitmap[place >> 6]
            skipped = trailing_zeros(word >> np.uint64(place & 63))
            if skipped == 64:
                place = (place | 63) + 1
            else:
                place += skipped
            if opened >= 0 and (skipped < 64 or place >= end):
                out[count, 0], out[count, 1], out[count, 2] = row, opened - first, min(place, end) - first
                count, opened = count + 1, -1
            elif skipped < 64 and place < end:
                opened = place
    return count


@kernel
def describe_spans(texts: Texts, spans: Numbers, tokens: Numbers, keys: Keys) -> None:
    """Count and hash the tokens of each row of record, start and end."""
    for row in range(len(spans)):
        first = texts.offsets[spans[row, 0]]
        units = texts.units[first + spans[row, 1] : first + spans[row, 2]]
        key, counted = np.uint64(0), 0
        for i in range(len(units)):
            key += mix(np.uint64(i) << np.uint64(32) | np.uint64(units[i] >> FLAG_BITS))
            counted += units[i] & COUNTED != 0
        tokens[row], keys[row] = counted, key
