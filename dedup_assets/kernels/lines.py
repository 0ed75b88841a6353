"""Lines as 64-bit keys, and the blocks that recurring lines form."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers, integer, kernel
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.tokens import COUNTED, FLAG_BITS, LINE_START, mix


class Lines(NamedTuple):
    """The lines of a batch of records.

    Those of row r are `offsets[r] : offsets[r + 1]`; `ends` count the record's units.
    """

    keys: Keys
    ends: Hashes
    tokens: Hashes
    offsets: Numbers


@kernel
def split_lines(texts: Texts, records: Numbers, salts: Keys, out: Lines) -> None:
    """Hash every line that has a unit, with the record's salt."""
    keys, ends, tokens = out.keys, out.ends, out.tokens
    line = -1
    for row in range(len(records)):
        out.offsets[row] = line + 1
        units = texts.units[texts.offsets[records[row]] : texts.offsets[records[row] + 1]]
        key, counted, salt = np.uint64(0), 0, salts[row]
        # No branch on the line break: each unit overwrites its line's slots.
        for i in range(len(units)):
            begins = integer(units[i] & LINE_START)
            carried = begins - 1
            line += begins
            key = (key & np.uint64(carried)) * np.uint64(0x9E3779B97F4A7C15) + mix(
                salt + np.uint64(units[i] >> FLAG_BITS)
            )
            counted = (counted & carried) + (units[i] & COUNTED != 0)
            keys[np.uint64(line)], ends[np.uint64(line)], tokens[np.uint64(line)] = key, i + 1, counted
    out.offsets[len(records)] = line + 1


@kernel
def first_in_record(lines: Lines, out: Flags) -> None:
    """Flag each line that its record has not had before."""
    slots = np.empty(8 * len(out) + 16, np.uint64)
    for row in range(len(lines.offsets) - 1):
        size = 16
        while size < 4 * (lines.offsets[row + 1] - lines.offsets[row]):
            size *= 2
        for i in range(size):
            slots[i] = 0
        for line in range(lines.offsets[row], lines.offsets[row + 1]):
            key = lines.keys[line]
            place = key >> np.uint64(32) & np.uint64(size - 1)
            while (slots[place] != 0) & (slots[place] != key):
                place = (place + np.uint64(1)) & np.uint64(size - 1)
            out[line] = slots[place] == 0
            slots[place] = key


@kernel
def find_keys(keys: Keys, known: Keys, directory: Numbers, shift: int, out: Numbers) -> None:
    """Give each key's place in the sorted `known`, or -1.

    `directory[d]` is the first place whose upper bits are d or more.
    """
    for i in range(len(keys)):
        out[i] = -1
        slot = keys[i] >> np.uint64(shift)
        for place in range(directory[slot], directory[slot + np.uint64(1)]):
            if known[place] == keys[i]:
                out[i] = place


@kernel
def marked_blocks(lines: Lines, recurring: Flags, min_tokens: int, out: Numbers) -> int:
    """Write row, start, end, tokens and key for each run of recurring lines that is long enough.

    Return their number.
    """
    count = 0
    for row in range(len(lines.offsets) - 1):
        first, last = lines.offsets[row], lines.offsets[row + 1]
        start, tokens, key = 0, 0, np.uint64(0)
        for line in range(first, last):
            if not recurring[line]:
                start, tokens, key = integer(lines.ends[line]), 0, np.uint64(0)
                continue
            tokens += lines.tokens[line]
            key = mix(key) + lines.keys[line]
            if tokens >= min_tokens and (line + 1 == last or not recurring[line + 1]):
                out[count, 0], out[count, 1], out[count, 2] = row, start, lines.ends[line]
                out[count, 3], out[count, 4] = tokens, integer(key)
                count += 1
    return count
