"""Records that lie inside larger ones. MinHash bands miss these, so they have a search of their own."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from dedup_assets.kernels import containment as kernels
from dedup_assets.kernels.containment import SAMPLE, Postings, Samples
from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.clustering import Matches
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.counting import at_most, spilled
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.workers import Workers, batches, room

MOST_HOLDERS = 8  # tested for one record
LIST_LIMIT = 128  # records listed under one shingle, the largest first
_KEYS_PER_TASK = 1 << 19
_MISS_CHANCE = 1e-5


@dataclass(frozen=True)
class Holders:
    """Row i of `holders` lists the earlier rows that may hold `records[i]`, or -1. The largest records come first."""

    records: Numbers
    sizes: Numbers
    holders: Numbers
    capped: Flags


def likely_holders(party: Party, test: Test, scratch: Path, workers: Workers) -> Holders:
    """Find for each record the larger ones of its scope, or equally large and earlier ones, that have most of it."""
    stored_order = party.records.argsort()  # short records are read several times faster in this order
    stored = party.where(stored_order)
    samples, sizes, sieve = _samples(stored, test, workers)
    rows = np.lexsort([stored_order, -sizes[:, 1]])
    samples.nodes[rows] = np.arange(len(rows))
    postings, wants = _postings(stored, samples, sieve, test.width, scratch, workers)

    party, sizes = stored.where(rows), sizes[rows]
    counts = np.where(sizes[:, 2] >= test.own_floor, np.minimum(sizes[:, 2], SAMPLE), 0)
    offsets = wants.searchsorted(np.arange(len(rows) + 1, dtype=np.uint64) << np.uint64(32))
    allowed = np.floor((1 - test.threshold) * sizes[:, 2] + 1e-9).astype(np.int64)
    slack = np.minimum(allowed, _sample_slack(test.threshold))
    holders, capped = np.full((len(rows), MOST_HOLDERS), -1), np.zeros(len(rows), np.bool_)

    def fill(nodes: slice) -> None:
        kernels.likely_holders(postings, wants, offsets, counts, slack, nodes.start, nodes.stop, holders, capped)
        holders[nodes][party.scopes[holders[nodes]] != party.scopes[nodes, None]] = -1

    workers.run(fill, batches(counts + 1, _KEYS_PER_TASK))
    return Holders(party.records, sizes, holders, capped & (counts > 0))


def verified_holders(
    collection: Collection, likely: Holders, stand_ins: Numbers, test: Test, workers: Workers
) -> Matches:
    """Test the pairs, largest record first and best holder first.

    `stand_ins` gives for each record itself, or the one that is kept in its place, or -1.
    """
    row_of = np.full(len(collection) + 1, -1)
    row_of[likely.records] = np.arange(len(likely.records))
    standing = stand_ins[likely.records] == likely.records
    rows, columns = np.nonzero((likely.holders >= 0) & standing[:, None])
    holding = row_of[stand_ins[likely.records[likely.holders[rows, columns]]]]
    rows, holding = np.divmod(
        at_most((rows << 32 | holding)[(holding >= 0) & (holding < rows)].astype(np.uint64), 1).astype(np.int64),
        1 << 32,
    )
    records, partners = likely.records[rows], likely.records[holding]
    scores = score_pairs(collection, records, collection, partners, test, workers, likely.sizes[rows])
    passed, capped = np.flatnonzero(scores >= 0), likely.capped & standing
    capped[rows[passed]] = False
    best_first = passed[np.lexsort([holding[passed], -scores[passed], rows[passed]])]
    return replace(Matches(records, partners, scores).where(best_first), capped=int(capped.sum()))


def _samples(party: Party, test: Test, workers: Workers) -> tuple[Samples, Numbers, Keys]:
    """Return the samples, whose nodes are still to be numbered, the records' sizes, and a sieve of the sampled keys."""
    collection, count = party.collection, len(party.records)
    samples = Samples(party.salts, np.empty(count, np.int64), np.zeros(count, np.int64))
    sizes, most = np.empty((count, 3), np.int64), int(np.minimum(collection.sizes[party.records], SAMPLE).sum())
    sieve = np.zeros(1 << (most // 16).bit_length(), np.uint64)

    def sample(rows: slice) -> Keys:
        records = party.records[rows]
        keys, own = np.empty(SAMPLE * len(records), np.uint64), _part(samples, rows)
        count = kernels.sample_keys(
            collection.texts, records, own, test, collection.longest(records), sizes[rows], keys
        )
        collection.relieve(workers)
        return keys[:count]

    for keys in workers.map(sample, collection.batches(party.records)):
        kernels.sift(keys, sieve)
    return samples, sizes, sieve


def _part(samples: Samples, rows: slice) -> Samples:
    return Samples(samples.salts[rows], samples.nodes[rows], samples.bounds[rows])


def _sample_slack(threshold: float) -> int:
    """Return how much of a sample a record right at the threshold can lack, but for _MISS_CHANCE."""
    tail = 0.0
    for absent in range(SAMPLE, 0, -1):
        tail += math.comb(SAMPLE, absent) * (1 - threshold) ** absent * threshold ** (SAMPLE - absent)
        if tail > _MISS_CHANCE:
            return absent
    return 0


def _postings(
    party: Party, samples: Samples, sieve: Keys, width: int, scratch: Path, workers: Workers
) -> tuple[Postings, Keys]:
    """Group the shingles on disk. Return the lists of the sampled keys that are shared, and who wants each, sorted."""
    collection, bits = party.collection, (2 * len(party.records)).bit_length()

    def entries_of(rows: slice) -> Keys:
        records, own = party.records[rows], _part(samples, rows)
        entries, longest = room("keys", collection.sizes[records].sum() + 1, np.uint64), collection.longest(records)
        count = kernels.sifted_entries(collection.texts, records, own, width, longest, sieve, bits, entries)
        collection.relieve(workers)
        return np.sort(entries[:count])[:, None]

    def lists_of(ranges: slice) -> tuple[Hashes, Numbers, Keys]:
        entries = spill.read(ranges).ravel()
        entries.sort()
        nodes, sizes = room("nodes", len(entries), np.uint32), room("places", len(entries), np.int64)
        wants = room("keys", len(entries), np.uint64)
        filled, lists, wanted = kernels.post(entries, bits, LIST_LIMIT, nodes, sizes, wants)
        return nodes[:filled].copy(), sizes[:lists].copy(), wants[:wanted].copy()

    with spilled(workers.map(entries_of, collection.batches(party.records)), 1, scratch) as spill:
        nodes, sizes, wants = zip(*workers.map(lists_of, spill.tasks), strict=True)
    for own, first in zip(wants, accumulate(map(len, sizes), initial=0), strict=False):
        own += np.uint64(first)
    wanted = np.concatenate(wants)
    wanted.sort()
    starts = np.cumulative_sum(np.concatenate(sizes), include_initial=True)
    return Postings(starts, np.concatenate(nodes), LIST_LIMIT), wanted
