"""Lines as 64-bit keys, and the blocks that recurring lines form."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers, integer, kernel
from dedup_assets.kernels.keys import KnownKeys, place_of
from dedup_assets.kernels.overlap import arrange
from dedup_assets.kernels.shingles import Texts, hash_shingles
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
def line_runs(lines: Lines, recurring: Flags, min_tokens: int, out: Numbers) -> int:
    """Write row, start and end for each run of recurring lines that is long enough. Return their number."""
    count = 0
    for row in range(len(lines.offsets) - 1):
        first, last = lines.offsets[row], lines.offsets[row + 1]
        start, tokens = 0, 0
        for line in range(first, last):
            if not recurring[line]:
                start, tokens = integer(lines.ends[line]), 0
                continue
            tokens += lines.tokens[line]
            if tokens >= min_tokens and (line + 1 == last or not recurring[line + 1]):
                out[count, 0], out[count, 1], out[count, 2] = row, start, lines.ends[line]
                count += 1
    return count


@kernel
def marked_shingles(texts: Texts, records: Numbers, salts: Keys, width: int, longest: int, out: Keys) -> int:
    """Write a key for each shingle that lies wholly inside a mark. Return their number."""
    shingles, filled = np.empty(longest + 1, np.uint32), 0
    for row in range(len(records)):
        unmarked, total = arrange(texts, records[row], width, shingles)
        marked, keys, salt = shingles[unmarked:total], out[filled:], salts[row]
        for i in range(len(marked)):
            keys[i] = mix(salt + marked[i])
        filled += len(marked)
    return filled


@kernel
def has_own_text(
    texts: Texts, records: Numbers, salts: Keys, width: int, known: KnownKeys, wanted: int, out: Flags
) -> None:
    """Flag the records with `wanted` tokens that lie neither in a mark nor in a shingle whose key is known."""
    shingle = np.empty(1, np.uint32)
    for row in range(len(records)):
        record = records[row]
        units = texts.units[texts.offsets[record] : texts.offsets[record + 1]]
        mark, last_mark = texts.mark_offsets[record], texts.mark_offsets[record + 1]
        own = place = covered_to = 0
        while place < len(units) and own < wanted:
            if mark < last_mark and place >= texts.marks[mark, 0]:
                covered_to = max(covered_to, texts.marks[mark, 1])
                place, mark = max(place, covered_to - width + 1), mark + 1
                continue
            if (
                hash_shingles(units[place : place + width], width, shingle)
                and place_of(known, mix(salts[row] + shingle[0])) >= 0
            ):
                covered_to = max(covered_to, place + width)
            own += place >= covered_to and units[place] & COUNTED != 0
            place += 1
        out[row] = own >= wanted
