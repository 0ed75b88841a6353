"""Records that lie inside larger ones. MinHash bands miss these, so they have a search of their own."""

import math
import threading
from dataclasses import dataclass, replace

import numpy as np

from dedup_assets.kernels import containment as kernels
from dedup_assets.kernels.containment import SAMPLE, Postings, Samples
from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.clustering import Matches
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.counting import at_most, spilled
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.runtime.memory import scratch_buffer
from dedup_assets.runtime.workers import Workers, slices

MOST_HOLDERS = 8  # tested for one record
LIST_LIMIT = 128  # records listed under one shingle, the largest first
_NODES_PER_TASK = 1 << 14
_MISS_CHANCE = 1e-5


@dataclass(frozen=True)
class Holders:
    """The largest records come first. `pairs` has a row above each earlier row that may hold it, in 32 bits each."""

    records: Numbers
    sizes: Hashes
    pairs: Numbers
    capped: Flags


def likely_holders(scoped: ScopedRecords, test: Test, workers: Workers) -> Holders:
    """Find for each record the larger ones of its scope, or equally large and earlier ones, that have most of it."""
    count = len(scoped.records)
    places = scoped.places[scoped.places > 0] - 1  # short records are read several times faster in their stored order
    stored = scoped.where(places)
    samples, sizes, sieve = _samples(stored, test, workers)
    by_size = np.sort(~sizes[:, 1].astype(np.uint64) << np.uint64(32) | places).astype(np.uint32)
    scoped = scoped.where(by_size)
    samples.nodes[:] = scoped.places[stored.records] - 1
    sizes[samples.nodes] = sizes.copy()
    postings, queries = _postings(stored, samples, sieve, test.width, workers)
    capped = np.zeros(count, np.bool_)
    slack = _sample_slack(test.threshold)

    def pairs_of(nodes: slice) -> Numbers:
        own = sizes[nodes, 2].astype(np.int64)
        counts = np.where(own >= test.own_floor, np.minimum(own, SAMPLE), 0)
        allowed = np.minimum(np.floor((1 - test.threshold) * own + 1e-9).astype(np.int64), slack)
        offsets = queries.searchsorted(np.arange(nodes.start, nodes.stop + 1, dtype=np.uint64) << np.uint64(32))
        holders = np.full((len(own), MOST_HOLDERS), -1)
        kernels.likely_holders(postings, queries, offsets, counts, allowed, nodes.start, holders, capped[nodes])
        capped[nodes] &= counts > 0
        rows, columns = np.nonzero(holders >= 0)
        rows, holding = rows + nodes.start, holders[rows, columns]
        return np.extract(scoped.scopes[rows] == scoped.scopes[holding], rows << 32 | holding)

    pairs = workers.joined(workers.map(pairs_of, slices(count, _NODES_PER_TASK)), np.int64)
    return Holders(scoped.records, sizes, pairs, capped)


def verified_holders(
    collection: Collection, likely: Holders, stand_ins: Numbers, test: Test, workers: Workers
) -> Matches:
    """Test the pairs, largest record first and best holder first.

    `stand_ins` gives for each record itself, or the one that is kept in its place, or -1.
    """
    row_of = np.full(len(collection) + 1, -1, np.int32)
    row_of[likely.records] = np.arange(len(likely.records), dtype=np.int32)
    standing = stand_ins[likely.records] == likely.records
    rows, holding = np.divmod(likely.pairs[standing[likely.pairs >> 32]], 1 << 32)
    holding = row_of[stand_ins[likely.records[holding]]]
    pairs = (rows << 32 | holding)[(holding >= 0) & (holding < rows)]
    rows, holding = np.divmod(at_most(pairs, 1), 1 << 32)
    records, partners = likely.records[rows], likely.records[holding]
    scores = score_pairs(collection, records, collection, partners, test, workers, likely.sizes[rows].astype(np.int64))
    passed = np.flatnonzero(scores >= 0)
    capped = likely.capped & standing
    capped[rows[passed]] = False
    best_first = passed[np.lexsort([holding[passed], -scores[passed], rows[passed]])]
    return replace(Matches(records, partners, scores).where(best_first), capped=int(capped.sum()))


def _samples(scoped: ScopedRecords, test: Test, workers: Workers) -> tuple[Samples, Hashes, Keys]:
    """Return the samples, whose nodes are still to be numbered, the records' sizes, and a sieve of the sampled keys."""
    collection = scoped.collection
    count = len(scoped.records)
    samples = Samples(scoped.salts, workers.zeros(count, np.int64), workers.zeros(count, np.int64))
    sizes = workers.zeros(3 * count, np.uint32).reshape(count, 3)
    most = int(np.minimum(collection.sizes[scoped.records], SAMPLE).sum())
    sieve = np.zeros(min(1 << (most // 16).bit_length(), 1 << (workers.memory // 256).bit_length()), np.uint64)
    sifting = threading.Lock()

    def sample(rows: slice) -> None:
        records = scoped.records[rows]
        own = _part(samples, rows)
        keys = scratch_buffer("keys", SAMPLE * len(records), np.uint64)
        longest = collection.longest(records)
        count = kernels.sample_keys(collection.texts, records, own, test, longest, sizes[rows], keys)
        with sifting:
            kernels.sift(keys[:count], sieve)

    workers.run(sample, collection.batches(scoped.records))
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
    scoped: ScopedRecords, samples: Samples, sieve: Keys, width: int, workers: Workers
) -> tuple[Postings, Keys]:
    """Group the shingles on disk. Return the lists of the sampled keys that are shared, and their queries, sorted."""
    collection = scoped.collection
    bits = (2 * len(scoped.records)).bit_length()

    def entries_of(rows: slice) -> Keys:
        records = scoped.records[rows]
        own = _part(samples, rows)
        entries = scratch_buffer("keys", collection.sizes[records].sum() + 1, np.uint64)
        longest = collection.longest(records)
        count = kernels.sifted_entries(collection.texts, records, own, width, longest, sieve, bits, entries)
        return entries[:count]

    def lists_of(ranges: slice) -> tuple[Hashes, Numbers, Keys]:
        entries = spill.read(ranges).ravel()
        entries.sort()
        nodes = scratch_buffer("nodes", len(entries), np.uint32)
        sizes = scratch_buffer("places", len(entries), np.int64)
        queries = scratch_buffer("keys", len(entries), np.uint64)
        filled, lists, wanted = kernels.build_postings(entries, bits, LIST_LIMIT, nodes, sizes, queries)
        return nodes[:filled].copy(), sizes[:lists].copy(), queries[:wanted].copy()

    nodes = workers.spool(np.uint32)
    starts = workers.spool(np.int64)
    queries = workers.spool(np.uint64)
    with spilled(entries_of, collection.batches(scoped.records), 1, workers) as spill:
        for own, sizes, wanted in workers.map(lists_of, spill.tasks):
            queries.append(wanted + np.uint64(starts.count))
            starts.append(nodes.count + sizes.cumsum() - sizes)
            nodes.append(own)
    starts.append(np.array([nodes.count]))
    wanted = queries.finish()
    wanted.sort()
    return Postings(starts.finish(), nodes.finish(), LIST_LIMIT), wanted
