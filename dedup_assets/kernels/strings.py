"""Strings of bytes, such as ids and digests: finding equal ones, and sorting them where they lie."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Bytes, Hashes, Keys, Numbers, integer, kernel
from dedup_assets.kernels.tokens import mix
from dedup_assets.kernels.vectors import call_c, prefetch, trailing_zeros, word_at

_AHEAD = 16  # strings whose slots are being fetched
_HALF = np.uint64(32)
_LOW = np.uint64(0xFFFFFFFF)


class Strings(NamedTuple):
    """String s is `data[offsets[s] : offsets[s + 1]]`."""

    data: Bytes
    offsets: Numbers


@kernel
def hash_strings(strings: Strings, out: Keys) -> None:
    """Hash every string."""
    data = strings.data
    for row in range(len(out)):
        place, end = strings.offsets[row], strings.offsets[row + 1]
        key = np.uint64(end - place)
        while place + 8 <= end:
            key = (key ^ key >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) + word_at(data, place)
            place += 8
        rest = np.uint64(0)
        for i in range(place, end):
            rest = rest << np.uint64(8) | data[i]
        out[row] = mix(mix(key) + rest)


@kernel
def compare(left: Strings, one: int, right: Strings, other: int) -> int:
    """Return a number that is below 0 if the left string comes first, and 0 if the two are equal."""
    start, other_start = left.offsets[one], right.offsets[other]
    length, other_length = left.offsets[one + 1] - start, right.offsets[other + 1] - other_start
    common = min(length, other_length)
    done = 0
    while done + 8 <= common:
        differing = word_at(left.data, start + done) ^ word_at(right.data, other_start + done)
        done += trailing_zeros(differing) >> 3
        if differing:
            break
    while done < common and left.data[start + done] == right.data[other_start + done]:
        done += 1
    if done == common:
        return integer(length - other_length)
    return integer(left.data[start + done]) - integer(right.data[other_start + done])


@kernel
def look_up(listed: Strings, slots: Keys, asked: Strings, hashes: Keys, first: int, out: Numbers) -> None:
    """Give the row of each asked string among those listed in a hash table, or -1.

    With `first` at 0 or more, the asked are the listed from that row on, and those that are missing are entered.
    """
    size = np.uint64(len(slots))
    for row in range(len(out)):
        prefetch(slots, integer((hashes[min(row + _AHEAD, len(out) - 1)] & _LOW) * size >> _HALF))
        place = (hashes[row] & _LOW) * size >> _HALF
        tag = hashes[row] >> _HALF
        found = -1
        while slots[place] and found < 0:
            other = integer(slots[place] & _LOW) - 1
            if slots[place] >> _HALF == tag and compare(listed, other, asked, integer(row)) == 0:
                found = other
            place = place + np.uint64(1) if place + np.uint64(1) < size else np.uint64(0)
        if found < 0 <= first:
            found = first + row
            slots[place] = tag << _HALF | np.uint64(found + 1)
        out[row] = found


@kernel
def merge_runs(strings: Strings, rows: Hashes, width: int, spare: Hashes) -> None:
    """Sort rows by their strings, stably, given that each `width` of them are sorted. Little disorder costs little."""
    while width < len(rows):
        for start in range(0, len(rows) - width, 2 * width):
            right, end = start + width, min(start + 2 * width, len(rows))
            low, high = start, right
            while low < high:
                middle = high - 1 if high == right else (low + high) // 2
                if compare(strings, integer(rows[middle]), strings, integer(rows[right])) <= 0:
                    low = middle + 1
                else:
                    high = middle
            waiting = right - low
            left = 0
            for i in range(waiting):
                spare[i] = rows[low + i]
            while left < waiting:
                if right < end and compare(strings, integer(rows[right]), strings, integer(spare[left])) < 0:
                    rows[low] = rows[right]
                    right += 1
                else:
                    rows[low] = spare[left]
                    left += 1
                low += 1
        width *= 2


@kernel
def call_sha256(text: Bytes, starts: Numbers, start: int, update: int, finish: int, state: Keys, out: Bytes) -> None:
    """Have OpenSSL, by the addresses of its three functions, hash records that one spare byte parts."""
    context = integer(state.ctypes.data)
    for row in range(len(out)):
        call_c(start, context, 0, 0)
        call_c(update, context, integer(text.ctypes.data) + starts[row], starts[row + 1] - 1 - starts[row])
        call_c(finish, integer(out.ctypes.data) + 32 * row, context, 0)


@kernel
def same_rows(left: Keys, rows: Numbers, right: Keys, others: Numbers, width: int, out: Bytes) -> None:
    """Flag the pairs of rows whose first `width` words are equal."""
    for pair in range(len(rows)):
        differing = np.uint64(0)
        for word in range(width):
            differing |= left[rows[pair], word] ^ right[others[pair], word]
        out[pair] = differing == 0
