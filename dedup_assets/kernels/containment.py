"""Candidates for containment: each record is looked for by a sample of its shingles, among all of the others'."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.buckets import select_lowest
from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers, Scores, integer, kernel
from dedup_assets.kernels.leaders import insert_ranked
from dedup_assets.kernels.overlap import Test, arrange, load, new_workspace
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.tokens import mix
from dedup_assets.kernels.windows import table_size

SAMPLE = 32
_LIST = np.uint64(0xFFFFFFFF)


class Postings(NamedTuple):
    """Key k is in `nodes[starts[k] : starts[k + 1]]`, ascending. A list of `limit` nodes may have been cut."""

    starts: Numbers
    nodes: Hashes
    limit: int


class Samples(NamedTuple):
    """For each record: its scope's salt, its node, and the bound under which its own shingles are in its sample."""

    salts: Keys
    nodes: Numbers
    bounds: Numbers


@kernel
def sample_keys(
    texts: Texts, records: Numbers, samples: Samples, test: Test, longest: int, sizes: Hashes, out: Keys
) -> int:
    """Measure each record, and bound and write the keys of its SAMPLE lowest shingles outside boilerplate."""
    work = new_workspace(longest)
    filled = 0
    for row in range(len(records)):
        size = load(texts, records[row], test.width, work.slots, work.shingles)
        sizes[row, 0], sizes[row, 1], sizes[row, 2] = size
        low = work.spare_slots
        limit = (2 * SAMPLE << 32) // max(size.own, 1)
        count = 0
        while size.own >= test.own_floor and count < min(size.own, SAMPLE):
            count = 0
            for i in range(size.own):
                low[np.uint64(count)] = work.shingles[i]
                count += work.shingles[i] < limit
            limit *= 2
        select_lowest(low[:count], integer(SAMPLE))
        for i in range(min(count, SAMPLE)):
            out[filled] = mix(samples.salts[row] + low[i])
            samples.bounds[row] = max(samples.bounds[row], integer(low[i]) + 1)
            filled += 1
    return filled


@kernel
def sift(keys: Keys, sieve: Keys) -> None:
    """Set two bits for each key, in one word of a sieve whose length is a power of two."""
    for key in keys:
        sieve[key >> np.uint64(12) & np.uint64(len(sieve) - 1)] |= sieve_bits(key)


@kernel
def sieve_bits(key: np.uint64) -> np.uint64:
    """Return a key's two bits."""
    return np.uint64(1) << (key & np.uint64(63)) | np.uint64(1) << (key >> np.uint64(6) & np.uint64(63))


@kernel
def sifted_entries(
    texts: Texts, records: Numbers, samples: Samples, width: int, longest: int, sieve: Keys, bits: int, out: Keys
) -> int:
    """Write an entry for each shingle that passes the sieve: its key, with node * 2 + sampled in the lowest `bits`."""
    shingles = np.empty(longest + 1, np.uint32)
    keys = np.empty(longest + 1, np.uint64)
    last = np.uint64(len(sieve) - 1)
    top = ~np.uint64((1 << bits) - 1)
    filled = 0
    for row in range(len(records)):
        unmarked, total = arrange(texts, records[row], width, shingles)
        salt = samples.salts[row]
        node = 2 * samples.nodes[row]
        bound = samples.bounds[row]
        for i in range(total):
            keys[i] = mix(salt + shingles[i])
        for i in range(total):
            out[np.uint64(filled)] = keys[i] & top | np.uint64(node + ((i < unmarked) & (shingles[i] < bound)))
            filled += sieve_bits(keys[i]) & ~sieve[keys[i] >> np.uint64(12) & last] == 0
    return filled


@kernel
def build_postings(
    entries: Keys, bits: int, limit: int, nodes: Hashes, sizes: Numbers, queries: Keys
) -> tuple[int, int, int]:
    """List the first nodes of each key that a later node has sampled, from sorted entries. Return the lengths filled.

    A query is such a later node, with the list's number in its lower half.
    """
    shift, low = np.uint64(bits), np.uint64((1 << bits) - 1)
    filled = lists = wanted = start = 0
    while start < len(entries):
        first = latest = asked = integer(entries[start] & low) >> 1
        end = start + 1
        size = 1
        before = wanted
        nodes[filled] = first
        while end < len(entries) and entries[end] >> shift == entries[start] >> shift:
            node = integer(entries[end] & low) >> 1
            if node != latest and size < limit:
                nodes[filled + size] = node
                size += 1
            if entries[end] & np.uint64(1) and node != asked:
                queries[wanted] = node << 32 | lists
                asked = node
                wanted += 1
            latest = node
            end += 1
        if wanted > before:
            sizes[lists] = size
            filled += size
            lists += 1
        start = end
    return filled, lists, wanted


@kernel
def likely_holders(
    postings: Postings,
    queries: Keys,
    offsets: Numbers,
    counts: Numbers,
    slack: Numbers,
    first: int,
    holders: Numbers,
    capped: Flags,
) -> None:
    """Fill a row of `holders`, which starts as -1, for each node from `first`: earlier ones with most of its sample.

    A holder lacks `slack` of the sample's `counts` keys at most. A key whose list was cut is taken to be present.
    `queries` has only the keys that an earlier node has.
    """
    slots = table_size(SAMPLE * postings.limit)
    seen, hits = np.zeros(slots, np.int64), np.zeros(slots, np.uint8)
    touched = np.empty(SAMPLE * postings.limit + 1, np.uint32)
    scores: Scores = np.empty(holders.shape[1], np.float64)
    for row in range(len(holders)):
        node = first + row
        own = queries[offsets[row] : offsets[row + 1]]
        whole = counts[row] - len(own)
        count = 0
        if whole > slack[row]:
            continue
        for query in own:
            key = integer(query & _LIST)
            start, stop = postings.starts[key], postings.starts[key + 1]
            whole += stop - start < postings.limit or postings.nodes[stop - 1] >= node
        for query in own:
            key = integer(query & _LIST)
            others = postings.nodes[postings.starts[key] : postings.starts[key + 1]]
            if whole <= slack[row] or len(others) < postings.limit or others[-1] >= node:
                for other in others:
                    if other >= node:
                        break
                    slot = np.uint64(other * 0x9E3779B1 >> 16 & slots - 1)
                    while (hits[slot] != 0) & (seen[slot] != other):
                        slot = slot + np.uint64(1) & np.uint64(slots - 1)
                    touched[np.uint64(count)] = slot
                    seen[slot] = other
                    count += hits[slot] == 0
                    hits[slot] += 1
        listed = likely = integer(0)
        for place in touched[:count]:
            if hits[place] >= whole - slack[row]:
                likely += 1
                if listed < len(scores) or hits[place] >= scores[listed - 1]:
                    listed = insert_ranked(holders[row], scores, listed, seen[place], float(hits[place]))
            hits[place] = 0
        capped[row] = likely > listed or whole <= slack[row]
