"""Records that lie inside larger ones. MinHash bands miss these, so they have a search of their own."""

import math
from dataclasses import replace

import numpy as np

from dedup_assets.kernels import containment as kernels
from dedup_assets.kernels.containment import SAMPLE, Postings
from dedup_assets.kernels.jit import Hashes, Keys, Numbers
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.clustering import Matches
from dedup_assets.matching.counting import KeySet, at_most
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.workers import Workers, batches, room

MOST_HOLDERS = 8  # tested for one record
LIST_LIMIT = 128  # records listed under one shingle, the largest first
_KEYS_PER_TASK = 1 << 19
_MISS_CHANCE = 1e-5


def find_holders(party: Party, test: Test, workers: Workers) -> Matches:
    """Return the pairs in which a record lies in a larger one of its scope, or in an equally large and earlier one.

    The largest records come first, each with its best holder first.
    """
    collection = party.collection
    party, sizes, counts, keys = _samples(party, test, workers)
    if not len(keys):
        return Matches.none()
    places, postings = _postings(party, keys, test.width, workers)
    offsets = np.cumulative_sum(counts, include_initial=True)

    slack = np.minimum(
        np.floor((1 - test.threshold) * sizes[:, 2] + 1e-9).astype(np.int64), _sample_slack(test.threshold)
    )
    holders, capped = np.full((len(counts), MOST_HOLDERS), -1), np.zeros(len(counts), np.bool_)
    workers.run(
        lambda rows: kernels.likely_holders(postings, places, offsets, slack, rows.start, rows.stop, holders, capped),
        batches(counts + 1, _KEYS_PER_TASK),
    )
    nodes, columns = np.nonzero(holders >= 0)
    holding = holders[nodes, columns]
    records, partners = party.records[nodes], party.records[holding]
    scores = score_pairs(collection, records, collection, partners, test, workers, sizes[nodes])
    passed = np.flatnonzero((scores >= 0) & (party.scopes[nodes] == party.scopes[holding]))
    capped[nodes[passed]] = False
    best_first = passed[np.lexsort([holding[passed], -scores[passed], nodes[passed]])]
    return replace(Matches(records, partners, scores).where(best_first), capped=int((capped & (counts > 0)).sum()))


def _samples(party: Party, test: Test, workers: Workers) -> tuple[Party, Numbers, Numbers, Keys]:
    """Return the party with its largest records first, their sizes, the size of each one's sample, and the samples."""
    collection, count = party.collection, len(party.records)
    sizes, samples = np.empty((count, 3), np.int64), np.zeros((count, SAMPLE), np.uint64)

    def sample(rows: slice) -> None:
        records = party.records[rows]
        kernels.sample_keys(
            collection.texts,
            records,
            party.salts[rows],
            test.width,
            collection.longest(records),
            sizes[rows],
            samples[rows],
        )
        collection.relieve(workers)

    workers.run(sample, collection.batches(party.records))
    order = (-sizes[:, 1]).argsort(kind="stable")
    counts = np.where(sizes[order, 2] >= test.own_floor, np.minimum(sizes[order, 2], SAMPLE), 0)
    parts = (
        samples[order[rows]][np.arange(SAMPLE) < counts[rows, None]] for rows in batches(counts + 1, _KEYS_PER_TASK)
    )
    return party.where(order), sizes[order], counts, np.concatenate([samples[:0, 0], *parts])


def _sample_slack(threshold: float) -> int:
    """Return how much of a sample a record right at the threshold can lack, but for _MISS_CHANCE."""
    tail = 0.0
    for absent in range(SAMPLE, 0, -1):
        tail += math.comb(SAMPLE, absent) * (1 - threshold) ** absent * threshold ** (SAMPLE - absent)
        if tail > _MISS_CHANCE:
            return absent
    return 0


def _postings(party: Party, sampled: Keys, width: int, workers: Workers) -> tuple[Hashes, Postings]:
    """List the records that have each sampled key. Return the place of each key's list too."""
    collection, keys = party.collection, at_most(sampled.copy(), 1)
    known, pieces = KeySet(keys), np.array_split(sampled, len(sampled) // _KEYS_PER_TASK + 1)
    lists = np.concatenate(list(workers.map(lambda piece: known.find(piece).astype(np.uint32), pieces)))
    sieve = np.zeros(1 << (len(keys) // 8).bit_length(), np.uint64)
    kernels.sift(keys, sieve)

    def hits(rows: slice) -> tuple[int, Numbers, Numbers]:
        records = party.records[rows]
        found = room("keys", collection.sizes[records].sum() + 1, np.uint64)
        ends, longest = np.empty(len(records), np.int64), collection.longest(records)
        count = kernels.sifted_keys(collection.texts, records, party.salts[rows], width, longest, sieve, ends, found)
        collection.relieve(workers)
        return rows.start, known.find(found[:count]), ends

    tallies = np.zeros((len(keys), 2), np.uint32)
    parts: list[Hashes] = []
    for first, places, ends in workers.map(hits, collection.batches(party.records)):
        admitted = room("admitted", len(places) + 1, np.uint32, 2)
        parts.append(admitted[: kernels.admit(places, ends, first, LIST_LIMIT, tallies, admitted)].copy())
    starts = np.cumulative_sum(tallies[:, 0], dtype=np.int64, include_initial=True)
    nodes, cursors = np.empty(starts[-1], np.uint32), starts.copy()
    parts.reverse()
    while parts:
        kernels.post(parts.pop(), cursors, nodes)
    return lists, Postings(starts, nodes, LIST_LIMIT)
