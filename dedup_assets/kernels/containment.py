"""Candidates for containment.

Each record is looked for by a sample of its shingles, among all shingles of the others.
"""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.buckets import select_lowest
from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers, Scores, integer, kernel
from dedup_assets.kernels.leaders import enlist
from dedup_assets.kernels.overlap import arrange, load, new_bench
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.tokens import mix

SAMPLE = 32


class Postings(NamedTuple):
    """Key k is in the nodes `nodes[starts[k] : starts[k + 1]]`, ascending.

    A list of `limit` nodes may have been cut.
    """

    starts: Numbers
    nodes: Hashes
    limit: int


@kernel
def sample_keys(
    texts: Texts, records: Numbers, salts: Keys, width: int, longest: int, sizes: Numbers, out: Keys
) -> None:
    """Measure each record, and fill its row with a key for each of its SAMPLE lowest shingles outside boilerplate."""
    bench = new_bench(longest)
    for row in range(len(records)):
        size = load(texts, records[row], width, bench.slots, bench.shingles)
        sizes[row, 0], sizes[row, 1], sizes[row, 2] = size
        low, limit, count = bench.spare_slots, (2 * SAMPLE << 32) // max(size.own, 1), 0
        while count < min(size.own, SAMPLE):
            count = 0
            for i in range(size.own):
                low[np.uint64(count)] = bench.shingles[i]
                count += bench.shingles[i] < limit
            limit *= 2
        select_lowest(low[:count], integer(SAMPLE))
        for i in range(min(count, SAMPLE)):
            out[row, i] = mix(salts[row] + low[i])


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
def sifted_keys(
    texts: Texts, records: Numbers, salts: Keys, width: int, longest: int, sieve: Keys, ends: Numbers, out: Keys
) -> int:
    """Write the keys of all those shingles that pass the sieve, and where each record's end."""
    shingles, keys, last, filled = (
        np.empty(longest + 1, np.uint32),
        np.empty(longest + 1, np.uint64),
        np.uint64(len(sieve) - 1),
        0,
    )
    for row in range(len(records)):
        total, salt = arrange(texts, records[row], width, shingles)[1], salts[row]
        for i in range(total):
            keys[i] = mix(salt + shingles[i])
        for i in range(total):
            out[np.uint64(filled)] = keys[i]
            filled += sieve_bits(keys[i]) & ~sieve[keys[i] >> np.uint64(12) & last] == 0
        ends[row] = filled
    return filled


@kernel
def admit(places: Numbers, ends: Numbers, first_node: int, limit: int, tallies: Hashes, out: Hashes) -> int:
    """Write key and node for each node that is new to a key whose list is not full.

    A tally is a count and a last node.
    """
    filled = start = 0
    for row in range(len(ends)):
        node = first_node + row
        for i in range(start, ends[row]):
            place = np.uint64(max(places[i], 0))
            new = (places[i] >= 0) & (tallies[place, 0] < limit) & (tallies[place, 1] != node + 1)
            tallies[place, 0] += new
            tallies[place, 1] = node + 1 if new else tallies[place, 1]
            out[np.uint64(filled), 0], out[np.uint64(filled), 1] = place, node
            filled += new
        start = ends[row]
    return filled


@kernel
def post(admitted: Hashes, cursors: Numbers, nodes: Hashes) -> None:
    """File nodes under their keys."""
    for i in range(len(admitted)):
        nodes[cursors[admitted[i, 0]]] = admitted[i, 1]
        cursors[admitted[i, 0]] += 1


@kernel
def likely_holders(
    postings: Postings,
    places: Hashes,
    offsets: Numbers,
    slack: Numbers,
    first: int,
    end: int,
    holders: Numbers,
    capped: Flags,
) -> None:
    """Fill each node's row of `holders`, which starts as -1, with the earlier nodes that have most of its sample.

    A holder lacks `slack` of the sample at most. A key whose list was cut is taken to be present.
    """
    hits, touched = np.zeros(end, np.uint8), np.empty(SAMPLE * postings.limit + 1, np.uint32)
    scores: Scores = np.empty(holders.shape[1], np.float64)
    for node in range(first, end):
        own = places[offsets[node] : offsets[node + 1]]
        whole = lonely = count = 0
        for key in own:
            start, stop = postings.starts[key], postings.starts[key + 1]
            whole += stop - start < postings.limit or postings.nodes[stop - 1] >= node
            lonely += postings.nodes[start] >= node
        if lonely > slack[node]:
            continue
        for key in own:
            others = postings.nodes[postings.starts[key] : postings.starts[key + 1]]
            if whole <= slack[node] or len(others) < postings.limit or others[-1] >= node:
                for other in others:
                    if other >= node:
                        break
                    touched[np.uint64(count)] = other
                    count += hits[other] == 0
                    hits[other] += 1
        listed = likely = integer(0)
        for other in touched[:count]:
            if hits[other] >= whole - slack[node]:
                likely += 1
                if listed < len(scores) or hits[other] >= scores[listed - 1]:
                    listed = enlist(holders[node], scores, listed, integer(other), float(hits[other]))
            hits[other] = 0
        capped[node] = likely > listed or whole <= slack[node]
