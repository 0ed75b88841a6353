"""The exact test of a pair: one record's shingles go into a hash table, and the other's are looked up there."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Hashes, Keys, Numbers, Scores, integer, kernel
from dedup_assets.kernels.shingles import Texts, hash_shingles

WIDE = 4  # repetitive records must also pass on shingles this many times as long
FAILED = -1.0

# A slot holds a shingle in its upper half; below that, the last probe that found it, and these flags.
_USED, _MARKED = np.uint64(1), np.uint64(2)
_HALF, _STAMP = np.uint64(32), np.uint64(0xFFFFFFFC)


class Test(NamedTuple):
    """What a pair must meet.

    Boilerplate vetoes a duplicate whose other shingles miss the threshold. With `leak_floor` set, it vetoes only where
    the other record has that many shingles of its own and most of them are absent.
    """

    width: int
    threshold: float
    leak_floor: int


class Size(NamedTuple):
    """A record's shingles: all of them, the distinct ones, and the distinct ones outside boilerplate."""

    total: int
    distinct: int
    own: int


class Bench(NamedTuple):
    """Working space, large enough for the longest record."""

    slots: Keys
    spare_slots: Keys
    shingles: Hashes


@kernel
def slot_count(shingles: int) -> int:
    """Choose a table's size: sparse while it fits the cache, since every collision is a mispredicted branch."""
    wanted = max(min(8 * shingles, 1 << 17), 2 * shingles)
    count = 64
    while count < wanted:
        count *= 2
    return count


@kernel
def new_bench(longest: int) -> Bench:
    """Allocate working space. Pages that are never written cost nothing."""
    slots = slot_count(longest)
    return Bench(np.empty(slots, np.uint64), np.empty(slots, np.uint64), np.empty(longest + 1, np.uint32))


@kernel
def arrange(texts: Texts, record: int, width: int, out: Hashes) -> tuple[int, int]:
    """Write a record's shingles, those wholly inside boilerplate first. Return how many those are, and the total."""
    units = texts.units[texts.offsets[record] : texts.offsets[record + 1]]
    marks = texts.marks[texts.mark_offsets[record] : texts.mark_offsets[record + 1]]
    marked = 0
    for mark in range(len(marks)):
        marked += hash_shingles(units[marks[mark, 0] : marks[mark, 1]], width, out[marked:])
    total, start = marked, 0
    for mark in range(len(marks)):
        if marks[mark, 1] - marks[mark, 0] >= width:
            total += hash_shingles(units[start : marks[mark, 0] + width - 1], width, out[total:])
            start = marks[mark, 1] - width + 1
    return marked, total + hash_shingles(units[start:], width, out[total:])


@kernel
def load(texts: Texts, record: int, width: int, slots: Keys, shingles: Hashes) -> Size:
    """Fill the table with a record's shingles.

    The distinct ones are left at the front of `shingles`, boilerplate first.
    """
    marked, total = arrange(texts, record, width, shingles)
    last = np.uint64(slot_count(total) - 1)
    for i in range(slot_count(total)):
        slots[i] = 0
    distinct = own = 0
    for i in range(total):
        shingle = np.uint64(shingles[i])
        place = shingle & last
        while (slots[place] != 0) & (slots[place] >> _HALF != shingle):
            place = (place + np.uint64(1)) & last
        new = slots[place] == 0
        slots[place] |= shingle << _HALF | (_USED | _MARKED if i < marked else _USED)
        shingles[np.uint64(distinct)] = shingle
        distinct += new
        own += new & (i >= marked)
    return Size(total, distinct, own)


@kernel
def probe(
    slots: Keys,
    size: Size,
    stamp: int,
    texts: Texts,
    other: int,
    other_size: Size,
    test: Test,
    floor: float,
    shingles: Hashes,
) -> float:
    """Return the Jaccard similarity of the loaded record and `other`, or FAILED if it is under `floor` or vetoed.

    `stamp` must be new for this table, and above 0.
    """
    if min(size.distinct, other_size.distinct) / max(size.distinct, other_size.distinct, 1) < floor:
        return FAILED
    marked, total = arrange(texts, other, test.width, shingles)
    needed = int(floor / (1 + floor) * (size.distinct + other_size.distinct)) - 1
    last, seen = np.uint64(slot_count(size.total) - 1), np.uint64(stamp << 2)
    shared = own_in_both = own_in_one = 0
    for i in range(total):
        if shared + total - i < needed:
            return FAILED
        shingle = np.uint64(shingles[i])
        place = shingle & last
        while (slots[place] != 0) & (slots[place] >> _HALF != shingle):
            place = (place + np.uint64(1)) & last
        slot = slots[place]
        if slot != 0 and slot & _STAMP != seen:
            slots[place] = slot & ~_STAMP | seen
            owners = (slot & _MARKED == 0) + (i >= marked)
            shared += 1
            own_in_both += owners == 2
            own_in_one += owners == 1
    similarity = shared / (size.distinct + other_size.distinct - shared)
    if test.leak_floor:
        own = other_size.own - own_in_one
        vetoed = own >= test.leak_floor and 2 * own_in_both < own
    else:
        own = size.own + other_size.own - own_in_both - own_in_one
        vetoed = own > 0 and own_in_both / own < test.threshold
    return FAILED if vetoed or similarity < floor else similarity


@kernel
def repetitive(size: Size) -> bool:
    """Tell whether under a quarter of the shingles are distinct, as in rows of 0 and 1: then they say little."""
    return 4 * size.distinct < size.total


@kernel
def passes_wide(texts: Texts, record: int, others: Texts, other: int, test: Test, bench: Bench) -> bool:
    """Run the test on wide shingles. Records too short to have one fail."""
    wide = Test(test.width * WIDE, test.threshold, test.leak_floor)
    other_size = load(others, other, wide.width, bench.spare_slots, bench.shingles)
    size = load(texts, record, wide.width, bench.spare_slots, bench.shingles)
    return (
        probe(bench.spare_slots, size, integer(1), others, other, other_size, wide, wide.threshold, bench.shingles) >= 0
    )


@kernel
def verify(
    texts: Texts,
    record: int,
    size: Size,
    stamp: int,
    others: Texts,
    other: int,
    other_size: Size,
    test: Test,
    floor: float,
    bench: Bench,
) -> float:
    """Put the record that is loaded in `bench.slots` and `other` through the whole test.

    Return their similarity, or FAILED.
    """
    similarity = probe(bench.slots, size, stamp, others, other, other_size, test, floor, bench.shingles)
    if similarity >= 0 and (repetitive(size) or repetitive(other_size)):
        return similarity if passes_wide(texts, record, others, other, test, bench) else FAILED
    return similarity


@kernel
def verify_pairs(
    texts: Texts, records: Numbers, others: Texts, partners: Numbers, test: Test, longest: int, out: Scores
) -> None:
    """Test given pairs. Those with the same partner should be neighbours."""
    bench = new_bench(longest)
    other_size = Size(0, 0, 0)
    for pair in range(len(records)):
        record, other = records[pair], partners[pair]
        if pair == 0 or other != partners[pair - 1]:
            other_size = load(others, other, test.width, bench.slots, bench.shingles)
        size = load(texts, record, test.width, bench.slots, bench.shingles)
        out[pair] = verify(texts, record, size, integer(1), others, other, other_size, test, test.threshold, bench)
