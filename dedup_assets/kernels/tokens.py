"""Normalised bytes to units: one 32-bit value for each word, or for each character.

A unit's upper 30 bits are its hash. `COUNTED` units add up to a length in tokens, and `LINE_START` marks the lines.
"""

import numpy as np

from dedup_assets.kernels.folding import NEWLINE, START, UNCOUNTED, WORD, Folded
from dedup_assets.kernels.jit import Hashes, Numbers, integer, kernel
from dedup_assets.kernels.vectors import LANES, lanes_where, set_bits, trailing_zeros, word_at

LINE_START = 1
COUNTED = 2
FLAG_BITS = 2

_ONE = np.uint64(1)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


@kernel
def mix(value: np.uint64) -> np.uint64:
    """Scramble 64 bits, one to one."""
    value = (value ^ value >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    value = (value ^ value >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return value ^ value >> np.uint64(32)


@kernel
def word_units(folded: Folded, units: Hashes, sizes: Numbers, tokens: Numbers, spans: Numbers) -> int:
    """Hash every token. Unless `spans` is empty, also note each one's first and last byte there."""
    text, kinds = folded.text, folded.kinds
    tracing = len(spans) > 0
    count = 0
    for record in range(len(sizes)):
        first, end = count, folded.starts[record + 1] - 1
        uncounted = 0
        after_word = np.uint64(0)
        new_line = LINE_START
        for block in range(folded.starts[record], end, LANES):
            within = ~np.uint64(0) >> np.uint64(max(block + LANES - end, 0))
            words = lanes_where(kinds, block, WORD, WORD) & within
            starts = words & (~(words << _ONE | after_word) | lanes_where(kinds, block, START, START))
            after_word = words >> np.uint64(LANES - 1)
            block_first, waiting = count, starts
            while waiting:
                start = block + trailing_zeros(waiting)
                waiting &= waiting - _ONE
                length = 1 + trailing_zeros(~lanes_where(kinds, start + 1, 255, WORD))
                head = word_at(text, start) & _LOW_BYTES[np.uint64(min(length, 8))]
                tail = word_at(text, start + 8) & _LOW_BYTES[np.uint64(min(max(length - 8, 0), 8))]
                if length > 16:
                    while kinds[start + length] == WORD:
                        length += 1
                    for place in range(16, length, 8):
                        tail = mix(tail) + (word_at(text, start + place) & _LOW_BYTES[min(length - place, 8)])
                tail *= np.uint64(0x9E3779B97F4A7C15)
                hashed = mix(head + (tail ^ tail >> np.uint64(29))) << np.uint64(FLAG_BITS)
                skipped = kinds[np.uint64(start)] & UNCOUNTED != 0
                units[np.uint64(count)] = hashed | np.uint64(0 if skipped else COUNTED)
                uncounted += skipped
                if tracing:
                    spans[2 * count], spans[2 * count + 1] = start, start + length - 1
                count += 1
            # The slot after the last unit collects a line break that no token follows in this block.
            units[count] = 0
            units[block_first] |= new_line
            waiting = lanes_where(kinds, block, NEWLINE, NEWLINE) & within
            while waiting:
                units[np.uint64(block_first + set_bits(starts & (waiting ^ waiting - _ONE)))] |= LINE_START
                waiting &= waiting - _ONE
            new_line = units[count]
        sizes[record], tokens[record] = count - first, count - first - uncounted
    return count


@kernel
def character_units(folded: Folded, units: Hashes, sizes: Numbers, tokens: Numbers, spans: Numbers) -> int:
    """Like `word_units`, with a unit for every character. The first of each token is the counted one."""
    text, kinds = folded.text, folded.kinds
    count = 0
    for record in range(len(sizes)):
        first, start, end = count, folded.starts[record], folded.starts[record + 1] - 1
        counted, previous = 0, NEWLINE
        while start < end:
            length = 1 + (text[start] >= 0x80) + (text[start] >= 0xE0) + (text[start] >= 0xF0)
            kind = integer(kinds[start])
            begins = kind & (WORD | UNCOUNTED) == WORD and (kind & START != 0 or previous & WORD == 0)
            flags = begins * COUNTED + (previous & NEWLINE != 0) * LINE_START
            units[count] = mix(word_at(text, start) & _LOW_BYTES[length]) << np.uint64(FLAG_BITS) | np.uint64(flags)
            if len(spans):
                spans[2 * count], spans[2 * count + 1] = start, start + length - 1
            count += 1
            counted += begins
            start += length
            previous = kind
        sizes[record], tokens[record] = count - first, counted
    return count
