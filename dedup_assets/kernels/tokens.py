"""Normalised bytes to units: one 32-bit value for each word, or for each character.

A unit's upper 30 bits are its hash. `COUNTED` units add up to a length in tokens, and `LINE_START` marks the lines.
"""

import numpy as np

from dedup_assets.kernels.folding import NEWLINE, START, UNCOUNTED, WORD, Folded
from dedup_assets.kernels.jit import Bytes, Hashes, Numbers, integer, kernel
from dedup_assets.kernels.vectors import (
    FEW_LANES,
    LANES,
    few_lanes_where,
    lanes_where,
    popcount,
    trailing_zeros,
    word_at,
)

LINE_START = 1
COUNTED = 2
FLAG_BITS = 2

_ONE = np.uint64(1)
_TURN = 8
_BATCH = 512
# By a token's bytes after its first: the masks of its first eight bytes, and of the next eight.
_HEAD = np.array([(1 << 8 * min(more + 1, 8)) - 1 for more in range(FEW_LANES + 1)], np.uint64)
_TAIL = np.array([(1 << 8 * min(max(more - 7, 0), 8)) - 1 for more in range(FEW_LANES + 1)], np.uint64)


@kernel
def mix(value: np.uint64) -> np.uint64:
    """Scramble 64 bits, one to one."""
    value = (value ^ value >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    value = (value ^ value >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return value ^ value >> np.uint64(32)


@kernel
def find_words(folded: Folded, starts: Hashes, units: Hashes, sizes: Numbers) -> int:
    """Write where each token starts, and its unit's LINE_START. Both arrays need `LANES` slots to spare."""
    kinds = folded.kinds
    count = 0
    for record in range(len(sizes)):
        first = count
        end = folded.starts[record + 1] - 1
        after_word = np.uint64(0)
        units[count] = LINE_START
        for block in range(folded.starts[record], end, LANES):
            within = ~np.uint64(0) >> np.uint64(max(block + LANES - end, 0))
            words = lanes_where(kinds, block, WORD, WORD) & within
            begins = words & (~(words << _ONE | after_word) | lanes_where(kinds, block, START, START))
            after_word = words >> np.uint64(LANES - 1)
            # A fixed number at a time, wanted or not: a loop that ends with the tokens would be mispredicted.
            found = popcount(begins)
            waiting = begins
            for turn in range(0, found, _TURN):
                place = np.uint64(count + turn)
                for step in range(_TURN):
                    starts[place + np.uint64(step)] = block + trailing_zeros(waiting)
                    units[place + np.uint64(step + 1)] = 0
                    waiting &= waiting - _ONE
            # The slot after the last token collects a line break that no token follows in this block.
            waiting = lanes_where(kinds, block, NEWLINE, NEWLINE) & within
            while waiting:
                units[np.uint64(count + popcount(begins & (waiting ^ waiting - _ONE)))] = LINE_START
                waiting &= waiting - _ONE
            count += found
        sizes[record] = count - first
    return count


@kernel
def word_length(kinds: Bytes, start: int) -> int:
    """Return the bytes of the token that starts here."""
    length = 1
    run = LANES
    while run == LANES:
        run = trailing_zeros(~lanes_where(kinds, start + length, 255, WORD))
        length += run
    return length


@kernel
def hash_words(folded: Folded, starts: Hashes, units: Hashes) -> None:
    """Add each token's hash and COUNTED to its unit."""
    text, kinds = folded.text, folded.kinds
    heads = np.empty(_BATCH, np.uint64)
    tails = np.empty(_BATCH, np.uint64)
    flags = np.empty(_BATCH, np.uint8)
    for first in range(0, len(starts), _BATCH):
        places, own = starts[first : first + _BATCH], units[first : first + _BATCH]
        for i in range(len(places)):
            start = integer(places[i])
            more = np.uint64(trailing_zeros(~few_lanes_where(kinds, start + 1, 255, WORD)))
            tail = word_at(text, start + 8) & _TAIL[more]
            heads[i] = word_at(text, start) & _HEAD[more]
            tails[i] = _long_tail(text, start, word_length(kinds, start), tail) if more == FEW_LANES else tail
            flags[i] = kinds[places[i]]
        # Apart from the scattered reads, this is a vector loop.
        for i in range(len(own)):
            tail = tails[i] * np.uint64(0x9E3779B97F4A7C15)
            hashed = (heads[i] + (tail ^ tail >> np.uint64(29))) * np.uint64(0xD6E8FEB86659FD93)
            hashed = (hashed ^ hashed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(32 + FLAG_BITS)
            own[i] |= hashed << np.uint64(FLAG_BITS) | np.uint64((flags[i] & UNCOUNTED == 0) * COUNTED)


@kernel
def _long_tail(text: Bytes, start: int, length: int, tail: np.uint64) -> np.uint64:
    for place in range(16, length, 8):
        tail = mix(tail) + (word_at(text, start + place) & _HEAD[min(length - place, 8) - 1])
    return tail


@kernel
def character_units(folded: Folded, starts: Hashes, units: Hashes, sizes: Numbers) -> int:
    """Write a unit for every character, and where it starts. The first of each token is the counted one."""
    text, kinds = folded.text, folded.kinds
    count = 0
    for record in range(len(sizes)):
        first = count
        start = folded.starts[record]
        end = folded.starts[record + 1] - 1
        previous = NEWLINE
        while start < end:
            more = (text[start] >= 0x80) + (text[start] >= 0xE0) + (text[start] >= 0xF0)
            kind = integer(kinds[start])
            begins = kind & (WORD | UNCOUNTED) == WORD and (kind & START != 0 or previous & WORD == 0)
            flags = begins * COUNTED + (previous & NEWLINE != 0) * LINE_START
            starts[count] = start
            units[count] = mix(word_at(text, start) & _HEAD[more]) << np.uint64(FLAG_BITS) | np.uint64(flags)
            count += 1
            start += 1 + more
            previous = kind
        sizes[record] = count - first
    return count


@kernel
def count_tokens(units: Hashes, sizes: Numbers, tokens: Numbers) -> None:
    """Add up each record's COUNTED units."""
    first = 0
    for record in range(len(sizes)):
        own = units[first : first + sizes[record]]
        counted = 0
        for i in range(len(own)):
            counted += own[i] & COUNTED
        tokens[record] = counted // COUNTED
        first += sizes[record]


@kernel
def last_bytes(folded: Folded, places: Numbers) -> None:
    """Move each place from the first byte of a token to its last."""
    for i in range(len(places)):
        places[i] += word_length(folded.kinds, places[i]) - 1
