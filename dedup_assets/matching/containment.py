"""Records that lie inside larger ones. MinHash bands miss these, so they have a search of their own."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dedup_assets.kernels import containment as kernels
from dedup_assets.kernels.containment import SAMPLE, Postings
from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.clustering import Matches
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.counting import KeySet, at_most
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


def likely_holders(party: Party, test: Test, workers: Workers) -> Holders:
    """Find for each record the larger ones of its scope, or equally large and earlier ones, that have most of it."""
    party, sizes, counts, keys = _samples(party, test, workers)
    holders, capped = np.full((len(counts), MOST_HOLDERS), -1), np.zeros(len(counts), np.bool_)
    if len(keys):
        places, postings = _postings(party, keys, test.width, workers)
        offsets, allowed = (
            np.cumulative_sum(counts, include_initial=True),
            np.floor((1 - test.threshold) * sizes[:, 2] + 1e-9),
        )
        slack = np.minimum(allowed.astype(np.int64), _sample_slack(test.threshold))
        workers.run(
            lambda rows: kernels.likely_holders(
                postings, places, offsets, slack, rows.start, rows.stop, holders, capped
            ),
            batches(counts + 1, _KEYS_PER_TASK),
        )
        holders[party.scopes[holders] != party.scopes[:, None]] = -1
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
