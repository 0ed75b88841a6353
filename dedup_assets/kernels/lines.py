"""Lines as 64-bit keys, and the blocks that recurring lines form."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedup_assets.kernels.jit import Flags, Keys, Numbers, integer, kernel
from dedup_assets.kernels.keys import KnownKeys, find_keys
from dedup_assets.kernels.overlap import arrange
from dedup_assets.kernels.shingles import Texts, hash_shingles
from dedup_assets.kernels.tokens import COUNTED, FLAG_BITS, LINE_START, mix

_STEP = 64
_RECENT = 1 << 16


class Lines(NamedTuple):
    """The lines of a batch of records. Those of row r are `offsets[r] : offsets[r + 1]`."""

    keys: Keys
    places: Numbers  # where a line ends in its record: in tokens in the upper half, in units in the lower
    offsets: Numbers


class KnownLines(NamedTuple):
    """Some `Lines`, each with its place in a set of keys, or -1."""

    numbers: NDArray[np.int32]
    places: Numbers
    offsets: Numbers


@kernel
def split_lines(texts: Texts, records: Numbers, salts: Keys, out: Lines) -> None:
    """Hash every line that has a unit, with the record's salt."""
    keys, places = out.keys, out.places
    line = -1
    for row in range(len(records)):
        first = out.offsets[row] = line + 1
        units = texts.units[texts.offsets[records[row]] : texts.offsets[records[row] + 1]]
        key = np.uint64(0)
        place = 0
        # No branch on the line break: each unit overwrites its line's slots.
        for i in range(len(units)):
            unit = integer(units[i])
            line += unit & LINE_START
            carried = key & np.uint64((unit & LINE_START) - 1)
            key = carried * np.uint64(0x9E3779B97F4A7C15) + np.uint64(unit >> FLAG_BITS)
            place += 1 + ((unit & COUNTED) << 31)
            keys[np.uint64(line)], places[np.uint64(line)] = key, place
        own = keys[first : line + 1]
        salt = mix(salts[row])
        for i in range(len(own)):
            own[i] = mix(own[i] + salt)
    out.offsets[len(records)] = line + 1


@kernel
def outer_lines(texts: Texts, keys: Keys, sizes: Numbers) -> None:
    """Hash each record's first, second, last and last but one line, and count their units. Both start as zeros."""
    for record in range(len(keys)):
        first, end = texts.offsets[record], texts.offsets[record + 1]
        for side in range(2):
            line = 2 * side
            for step in range(end - first):
                unit = integer(texts.units[end - 1 - step if side else first + step])
                line += unit & LINE_START if step and not side else 0
                if line > 2 * side + 1:
                    break
                keys[record, line] = mix(keys[record, line] + np.uint64(unit >> FLAG_BITS))
                sizes[record, line] += 1
                line += unit & LINE_START if side else 0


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
def keep_known(lines: Lines, found: Numbers, out: KnownLines) -> int:
    """Copy the lines that were found, and the one before each run of them. Return their number."""
    count = 0
    for row in range(len(lines.offsets) - 1):
        last = lines.offsets[row + 1] - 1
        out.offsets[row] = count
        for line in range(lines.offsets[row], last + 1):
            out.numbers[np.uint64(count)], out.places[np.uint64(count)] = found[line], lines.places[line]
            count += (found[line] >= 0) | (found[min(line + 1, last)] >= 0)
    return count


@kernel
def count_rows(lines: KnownLines, eligible: Flags, counts: NDArray[np.int32]) -> None:
    """Count for each line the flagged rows that have it. `counts` starts as zeros, and has the last such row beside."""
    for row in range(len(eligible)):
        for number in lines.numbers[lines.offsets[row] : lines.offsets[row + 1] if eligible[row] else 0]:
            counts[number, 0] += counts[number, 1] != row + 1
            counts[number, 1] = row + 1


@kernel
def line_runs(lines: KnownLines, recurring: Flags, min_tokens: int, starts: Numbers, out: Numbers) -> int:
    """Write the start and end of each run of recurring lines that is long enough, counted from its row's start.

    `recurring` is indexed by a line's number, and its last flag is for -1.
    """
    count = 0
    for row in range(len(lines.offsets) - 1):
        last = lines.offsets[row + 1]
        before = 0
        for line in range(lines.offsets[row], last):
            place = lines.places[line]
            recurs = recurring[lines.numbers[line]]
            ends_run = recurs & ((line + 1 == last) | ~recurring[lines.numbers[min(line + 1, last - 1)]])
            out[count, 0], out[count, 1] = starts[row] + (before & 0xFFFFFFFF), starts[row] + (place & 0xFFFFFFFF)
            count += ends_run & ((place >> 32) - (before >> 32) >= min_tokens)
            before = before if recurs else place
    return count


@kernel
def marked_shingles(texts: Texts, records: Numbers, salts: Keys, width: int, longest: int, out: Keys) -> int:
    """Write a key for each shingle that lies wholly inside a mark, less most repeats. Return their number."""
    shingles = np.empty(longest + 1, np.uint32)
    recent = np.zeros(_RECENT, np.uint64)
    filled = 0
    for row in range(len(records)):
        unmarked, total = arrange(texts, records[row], width, shingles)
        for shingle in shingles[unmarked:total]:
            key = salts[row] + shingle
            slot = shingle & np.uint32(_RECENT - 1)
            out[np.uint64(filled)] = key
            filled += recent[slot] != ~key
            recent[slot] = ~key
    for i in range(filled):
        out[i] = mix(out[i])
    return filled


@kernel
def has_own_text(
    texts: Texts, records: Numbers, salts: Keys, width: int, known: KnownKeys, wanted: int, out: Flags
) -> None:
    """Flag the records with `wanted` tokens that lie neither in a mark nor in a shingle whose key is known."""
    shingles = np.empty(_STEP, np.uint32)
    keys = np.empty(_STEP, np.uint64)
    places = np.empty(_STEP, np.int64)
    for row in range(len(records)):
        record = records[row]
        units = texts.units[texts.offsets[record] : texts.offsets[record + 1]]
        marks = texts.marks[texts.mark_offsets[record] : texts.mark_offsets[record + 1]]
        own = 0
        for gap in range(len(marks) + 1):
            start = marks[gap - 1, 1] if gap else 0
            end = marks[gap, 0] if gap < len(marks) else len(units)
            place = max(start - width + 1, 0)
            covered_to = start
            while place < end and own < wanted:
                size = min(_STEP, end - place)
                count = hash_shingles(units[place : place + size + width - 1], width, shingles)
                for i in range(count):
                    keys[i] = mix(salts[row] + shingles[i])
                find_keys(known, keys[:count], places)
                for i in range(size):
                    covered_to = max(covered_to, place + i + width if i < count and places[i] >= 0 else 0)
                    own += (place + i >= covered_to) & (units[place + i] & COUNTED != 0)
                place += size
            if own >= wanted:
                break
        out[row] = own >= wanted
