"""The exact test of a pair: one record's shingles go into a hash table, and the other's are looked up there."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Hashes, Keys, Numbers, Scores, integer, kernel
from dedup_assets.kernels.shingles import Texts, hash_shingles

WIDE = 4  # repetitive records must also pass on shingles this many times as long
FAILED = -1.0

# Kinds of test. They differ in what is measured, and in when boilerplate vetoes a match.
DUPLICATE = 0  # Jaccard. The pair must reach the threshold without its boilerplate too.
LEAK = 1  # Jaccard. Vetoed only where the other record has `own_floor` shingles of its own, most of them absent.
CONTAINED = 2  # The share of the other record that is present. It needs `own_floor` of its own, which must pass too.

# A slot holds a shingle in its upper half; below that, the last probe that found it, and these flags.
_USED, _OWN = np.uint64(1), np.uint64(2)
_HALF = np.uint64(32)
_STAMP = np.uint64(0xFFFFFFFC)


class Test(NamedTuple):
    """What a pair must meet."""

    width: int
    threshold: float
    kind: int = DUPLICATE
    own_floor: int = 0


class Size(NamedTuple):
    """A record's shingles: all of them, the distinct ones, and the distinct ones that occur outside boilerplate."""

    total: int
    distinct: int
    own: int


class Workspace(NamedTuple):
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
def new_workspace(longest: int) -> Workspace:
    """Allocate working space. Pages that are never written cost nothing."""
    slots = slot_count(longest)
    return Workspace(np.empty(slots, np.uint64), np.empty(slots, np.uint64), np.empty(longest + 1, np.uint32))


@kernel
def arrange(texts: Texts, record: int, width: int, out: Hashes) -> tuple[int, int]:
    """Write a record's shingles, those wholly inside boilerplate last. Count the others, and all."""
    units = texts.units[texts.offsets[record] : texts.offsets[record + 1]]
    marks = texts.marks[texts.mark_offsets[record] : texts.mark_offsets[record + 1]]
    own = start = 0
    for mark in range(len(marks)):
        if marks[mark, 1] - marks[mark, 0] >= width:
            own += hash_shingles(units[start : marks[mark, 0] + width - 1], width, out[own:])
            start = marks[mark, 1] - width + 1
    total = own = own + hash_shingles(units[start:], width, out[own:])
    for mark in range(len(marks)):
        total += hash_shingles(units[marks[mark, 0] : marks[mark, 1]], width, out[total:])
    return own, total


@kernel
def load(texts: Texts, record: int, width: int, slots: Keys, shingles: Hashes) -> Size:
    """Fill the table with a record's shingles. The distinct ones are left at the front of `shingles`, its own first."""
    unmarked, total = arrange(texts, record, width, shingles)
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
        slots[place] |= shingle << _HALF | (_USED | _OWN if i < unmarked else _USED)
        shingles[np.uint64(distinct)] = shingle
        distinct += new
        own += new & (i < unmarked)
    return Size(total, distinct, own)


@kernel
def count_found(slots: Keys, size: Size, stamp: int, shingles: Hashes) -> tuple[int, int]:
    """Count the shingles that the table has and this stamp has not met: all, and the table's own among them."""
    last = np.uint64(slot_count(size.total) - 1)
    seen = np.uint64(stamp << 2)
    found = own = 0
    for i in range(len(shingles)):
        shingle = np.uint64(shingles[i])
        place = shingle & last
        while (slots[place] != 0) & (slots[place] >> _HALF != shingle):
            place = (place + np.uint64(1)) & last
        slot = slots[place]
        new = (slot != 0) & (slot & _STAMP != seen)
        slots[place] = slot & ~_STAMP | seen if slot else slot
        found += new
        own += new & (slot & _OWN != 0)
    return found, own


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
    """Score the loaded record against `other`. Return FAILED if the score is under `floor`, or vetoed.

    `stamp` must be new for this table, and above 0.
    """
    contained = test.kind == CONTAINED
    larger = other_size.distinct if contained else max(size.distinct, other_size.distinct)
    if min(size.distinct, other_size.distinct) / max(larger, 1) < floor:
        return FAILED
    unmarked, total = arrange(texts, other, test.width, shingles)
    needed = floor * other_size.distinct if contained else floor / (1 + floor) * (size.distinct + other_size.distinct)
    shared = own_in_both = own_in_other = own_in_loaded = done = 0
    # In steps, so that a pair is given up as soon as the rest cannot save it.
    while done < total:
        end = min(done + 32 + total // 16, unmarked if done < unmarked else total)
        found, own = count_found(slots, size, stamp, shingles[done:end])
        shared += found
        if done < unmarked:
            own_in_both += own
            own_in_other += found - own
            best_own = min(own_in_both + unmarked - end, size.own)
            absent = other_size.own - shared - (unmarked - end)
            if test.kind != LEAK and absent > 0 and best_own / (best_own + absent) < test.threshold:
                return FAILED
        else:
            own_in_loaded += own
        done = end
        if shared + total - done < needed - 1:
            return FAILED
    score = shared / (other_size.distinct if contained else size.distinct + other_size.distinct - shared)
    own = other_size.own - own_in_other
    if test.kind == LEAK:
        vetoed = own >= test.own_floor and 2 * own_in_both < own
    else:
        own += 0 if contained else size.own - own_in_both - own_in_loaded
        vetoed = own < test.own_floor or (own > 0 and own_in_both / own < test.threshold)
    return FAILED if vetoed or score < floor else score


@kernel
def repetitive(size: Size) -> bool:
    """Tell whether under a quarter of the shingles are distinct, as in rows of 0 and 1: then they say little."""
    return 4 * size.distinct < size.total


@kernel
def passes_wide(texts: Texts, record: int, others: Texts, other: int, test: Test, work: Workspace) -> bool:
    """Run the test on wide shingles. Records too short to have one fail."""
    own_floor = min(test.own_floor, 1) if test.kind == CONTAINED else test.own_floor
    wide = Test(test.width * WIDE, test.threshold, test.kind, own_floor)
    slots = work.spare_slots
    other_size = load(others, other, wide.width, slots, work.shingles)
    size = load(texts, record, wide.width, slots, work.shingles)
    return probe(slots, size, integer(1), others, other, other_size, wide, wide.threshold, work.shingles) >= 0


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
    work: Workspace,
) -> float:
    """Put the record that is loaded in `work.slots` and `other` through the whole test. Return a score, or FAILED."""
    score = probe(work.slots, size, stamp, others, other, other_size, test, floor, work.shingles)
    if score >= 0 and (repetitive(other_size) or (repetitive(size) and test.kind != CONTAINED)):
        return score if passes_wide(texts, record, others, other, test, work) else FAILED
    return score


@kernel
def measure(texts: Texts, records: Numbers, width: int, longest: int, sizes: Numbers) -> None:
    """Write each record's `Size` as a row."""
    work = new_workspace(longest)
    for row in range(len(records)):
        sizes[row, 0], sizes[row, 1], sizes[row, 2] = load(texts, records[row], width, work.slots, work.shingles)


@kernel
def verify_pairs(
    texts: Texts,
    records: Numbers,
    others: Texts,
    partners: Numbers,
    sizes: Numbers,
    test: Test,
    longest: int,
    out: Scores,
) -> None:
    """Test given pairs, with a row of `sizes` for each partner. Pairs of one record should be neighbours."""
    work = new_workspace(longest)
    size = Size(0, 0, 0)
    for pair in range(len(records)):
        record = records[pair]
        other_size = Size(sizes[pair, 0], sizes[pair, 1], sizes[pair, 2])
        if pair == 0 or record != records[pair - 1]:
            size = load(texts, record, test.width, work.slots, work.shingles)
        out[pair] = verify(
            texts, record, size, pair + 1, others, partners[pair], other_size, test, test.threshold, work
        )
