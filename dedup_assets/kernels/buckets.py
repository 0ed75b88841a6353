"""Sorted entries to buckets. An entry is a key in the upper bits of a 64-bit word and a number in the lower `bits`."""

import numpy as np

from dedup_assets.kernels.jit import Hashes, Keys, Numbers, integer, kernel
from dedup_assets.kernels.overlap import DUPLICATE, WIDE, Test, arrange, load, new_workspace, repetitive
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.tokens import mix

FRINGE = 1  # in a member, below its node: it pairs only with members that are not on the fringe themselves


@kernel
def member_entry(key: np.uint64, scope: int, node: int, fringe: bool, bits: int) -> np.uint64:
    """Pack a node under a key within its scope."""
    shift = np.uint64(bits)
    return mix(key + mix(np.uint64(scope))) >> shift << shift | np.uint64(node << 1 | fringe)


@kernel
def scoped_entries(
    entries: Keys,
    key_shift: int,
    record_bits: int,
    places: Hashes,
    first_node: int,
    scopes: Numbers,
    bits: int,
    out: Keys,
) -> int:
    """Turn the entries of records that have a place, counted from 1, into entries of members. Return their number."""
    if not len(scopes):
        return 0
    # In passes without a branch, so that the cache misses overlap.
    count = 0
    for i in range(len(entries)):
        out[i] = places[entries[i] & np.uint64((1 << record_bits) - 1)]
    for i in range(len(entries)):
        place = integer(out[i])
        node = max(place - 1 + first_node, 0)
        out[np.uint64(count)] = member_entry(entries[i] >> np.uint64(key_shift), scopes[node], node, False, bits)
        count += place > 0
    return count


@kernel
def keep_repeated(entries: Keys, bits: int) -> int:
    """Move the entries whose key occurs twice or more to the front, and return their number."""
    count = 0
    same_as_previous = False
    for i in range(len(entries)):
        same_as_next = i + 1 < len(entries) and (entries[i] ^ entries[i + 1]) >> np.uint64(bits) == 0
        entries[np.uint64(count)] = entries[i]
        count += same_as_previous | same_as_next
        same_as_previous = same_as_next
    return count


@kernel
def group(entries: Keys, bits: int, members: Hashes, sizes: Numbers, names: Keys) -> tuple[int, int]:
    """Write each run of one key that can give a pair as a bucket, named by a hash. Count the buckets and members."""
    buckets = filled = start = 0
    while start < len(entries):
        end = start
        name = np.uint64(0)
        core = False
        while end < len(entries) and (entries[end] ^ entries[start]) >> np.uint64(bits) == 0:
            member = entries[end] & np.uint64((1 << bits) - 1)
            members[filled + end - start] = member
            name += mix(member + np.uint64(1))
            core |= member & np.uint64(FRINGE) == 0
            end += 1
        if core and end - start > 1:
            sizes[buckets], names[buckets] = end - start, name
            buckets += 1
            filled += end - start
        start = end
    return buckets, filled


@kernel
def count_shingles(texts: Texts, records: Numbers, width: int, longest: int, counts: Hashes) -> None:
    """Add the records' shingles to a table of counters. Shingles that share a counter only blur the order of rarity."""
    shingles = np.empty(longest + 1, np.uint32)
    for record in records:
        for i in range(arrange(texts, record, width, shingles)[1]):
            counts[shingles[i] & (len(counts) - 1)] += 1


@kernel
def select_lowest(values: Keys, count: int) -> None:
    """Move the `count` lowest of distinct values to the front."""
    low, high = 0, len(values)
    while low < count < high:
        middle = (low + high) // 2
        pivot, values[middle] = values[middle], values[high - 1]
        below = low
        for i in range(low, high - 1):
            value = values[np.uint64(i)]
            values[np.uint64(i)], values[np.uint64(below)] = values[np.uint64(below)], value
            below += value < pivot
        values[high - 1], values[below] = values[below], pivot
        low, high = (below + 1, high) if below < count else (low, below)


@kernel
def prefix_entries(
    texts: Texts,
    records: Numbers,
    nodes: Numbers,
    scopes: Numbers,
    test: Test,
    counts: Hashes,
    longest: int,
    bits: int,
    out: Keys,
) -> int:
    """List each record under its rarest shingles, and return the number of entries.

    Sets of sizes n <= m at Jaccard t or more share a shingle among the first n - ceil(2t/(1+t) * n) + 1 of the smaller
    and the first m - ceil(t * m) + 1 of the larger. What only the longer prefix holds is the fringe.
    """
    work = new_workspace(longest)
    filled = 0
    for row in range(len(records)):
        size = load(texts, records[row], test.width, work.slots, work.shingles)
        if repetitive(size):
            size = load(texts, records[row], test.width * WIDE, work.slots, work.shingles)
        # A duplicate must pass without its boilerplate, so the rest is enough to find it by.
        count = size.own if size.own and test.kind == DUPLICATE else size.distinct
        shingles = work.shingles
        ranked = work.spare_slots[:count]
        for i in range(count):
            ranked[i] = np.uint64(counts[shingles[i] & (len(counts) - 1)]) << np.uint64(32) | shingles[i]
        long = min(count - int(np.ceil(test.threshold * count - 1e-9)) + 1, count)
        short = min(count - int(np.ceil(2 * test.threshold / (1 + test.threshold) * count - 1e-9)) + 1, count)
        select_lowest(ranked, long)
        select_lowest(ranked[:long], short)
        for i in range(long):
            out[filled + i] = member_entry(ranked[i], scopes[nodes[row]], nodes[row], i >= short, bits)
        filled += long
    return filled
