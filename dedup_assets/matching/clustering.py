"""Verified matches: within one party, between two, or for given pairs."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dedup_assets.kernels import leaders as kernels
from dedup_assets.kernels.jit import Flags, Keys, Numbers, Scores
from dedup_assets.kernels.leaders import Clusters, Graph, Roles
from dedup_assets.kernels.overlap import FAILED, Test, verify_pairs
from dedup_assets.matching.bands import Scheme
from dedup_assets.matching.buckets import Buckets, Party, find_buckets
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.index import KeyIndex
from dedup_assets.matching.minhash import is_long_enough
from dedup_assets.workers import Workers, batches

MAX_TESTS = 500  # for one record, in crowded buckets
NO_CAP = 1 << 62
BLOCK_UNITS = 1 << 23
_LANES_PER_THREAD = 4
_NO_HASHES = np.empty(0, np.uint64)


@dataclass(frozen=True)
class Matches:
    """`records[i]` passed the test against `partners[i]`. For those in `capped`, the search was cut short."""

    records: Numbers
    partners: Numbers
    similarities: Scores
    capped: Numbers


def cluster(party: Party, buckets: Buckets, test: Test, workers: Workers) -> Matches:
    """Join each record to its most similar earlier leader.

    A record that joins none becomes a leader, so nothing chains.
    """
    sides = np.arange(len(party.records))
    return _settle(
        party, party, buckets, Roles(party.records, party.scopes, sides, _NO_HASHES, 0, False, MAX_TESTS), test, workers
    )


def link(party: Party, sides: Numbers, buckets: Buckets, test: Test, workers: Workers) -> Matches:
    """Find for each record the most similar earlier one on another side."""
    return _settle(
        party, party, buckets, Roles(party.records, party.scopes, sides, _NO_HASHES, 0, True, MAX_TESTS), test, workers
    )


def near_copies(
    party: Party,
    index: KeyIndex,
    outside: Party,
    outside_index: KeyIndex,
    test: Test,
    workers: Workers,
    max_tests: int = MAX_TESTS,
    simhashes: tuple[Keys, Keys] | None = None,
) -> Matches:
    """Find for each record the most similar one of another collection.

    `simhashes` are the two collections', in order.
    """
    hits = list(workers.map(lambda band: outside_index.shared(index, band), range(index.bands)))
    outside = outside.among(outside_index.records(np.concatenate([theirs for theirs, _ in hits])))
    party = party.among(index.records(np.concatenate([mine for _, mine in hits])))
    if not len(outside.records) or not len(party.records):
        return Matches(party.records[:0], party.records[:0], np.empty(0), party.records[:0])
    buckets = find_buckets([outside, party], [outside_index, index], hits.__getitem__, test, workers)
    records, scopes = np.concatenate([outside.records, party.records]), np.concatenate([outside.scopes, party.scopes])
    hashes = np.concatenate([simhashes[1][outside.records], simhashes[0][party.records]]) if simhashes else _NO_HASHES
    roles = Roles(records, scopes, np.arange(len(records)), hashes, len(outside.records), False, max_tests)
    return _settle(party, outside, buckets, roles, test, workers)


def exact_copies(party: Party, outside: Party) -> Matches:
    """Find for each record the first one of another collection with the same SHA-256."""
    own_index, outside_index = party.collection.by_digest, outside.collection.by_digest
    mine, theirs = own_index.shared(outside_index, 0)
    left, right = (
        pl.DataFrame(
            {
                "record": each.records,
                "scope": each.scopes,
                "digest": pl.Series(each.collection.digest_array(each.records)),
            }
        )
        for each in (party.among(own_index.records(mine)), outside.among(outside_index.records(theirs)))
    )
    pairs = left.join(right.unique(["scope", "digest"], keep="first"), on=["scope", "digest"], maintain_order="left")
    records, partners = (pairs[name].to_numpy(writable=True) for name in ("record", "record_right"))
    return Matches(records, partners, np.ones(len(pairs)), records[:0])


def score_pairs(
    collection: Collection, records: Numbers, others: Collection, partners: Numbers, test: Test, workers: Workers
) -> Scores:
    """Return each pair's similarity, or a negative number where it fails the test."""
    order = partners.argsort(kind="stable")
    scores = np.empty(len(order))

    def score(rows: slice) -> None:
        pairs = order[rows]
        longest, found = max(collection.longest(records[pairs]), others.longest(partners[pairs])), np.empty(len(pairs))
        verify_pairs(collection.texts, records[pairs], others.texts, partners[pairs], test, longest, found)
        scores[pairs] = found
        collection.relieve(workers)
        others.relieve(workers)

    workers.run(score, collection.batches(records[order]))
    return scores


def rescore(
    collection: Collection,
    records: Numbers,
    others: Collection,
    partners: Numbers,
    scheme: Scheme | None,
    test: Test,
    workers: Workers,
) -> tuple[Scores, Flags]:
    """Judge pairs from scratch, as exact copies or, given a scheme, as near ones.

    Return the scores, and which are exact.
    """
    same = (collection.digests[records] == others.digests[partners]).all(axis=1) & (collection.characters[records] > 0)
    scores = np.where(same, 1.0, FAILED)
    if scheme:
        near = ~same & is_long_enough(collection, records, scheme) & is_long_enough(others, partners, scheme)
        scores[near] = score_pairs(collection, records[near], others, partners[near], test, workers)
    return scores, same


def _settle(party: Party, outside: Party, buckets: Buckets, roles: Roles, test: Test, workers: Workers) -> Matches:
    """Take the nodes in rank-ordered blocks.

    Threads share a block by its independent parts, so the result is the serial one.
    """
    count, collection, others = len(roles.records), party.collection, outside.collection
    offsets, seats = np.zeros(count + 2, np.int64), np.empty(len(buckets.members), np.uint32)
    kernels.seat_nodes(buckets.members, buckets.sizes, offsets, seats)
    graph = Graph(offsets, seats, buckets.first_crowded)
    clusters = Clusters(
        leaders=np.full(count, -1),
        similarities=np.empty(count),
        capped=np.zeros(count, np.bool_),
        sizes=np.empty((count, 3), np.int64),
        heads=np.full(2 * len(buckets.sizes), -1),
        chain=np.empty((len(seats), 2), np.int64),
    )
    nodes = np.flatnonzero(np.diff(offsets[:-1]))
    sizes = np.concatenate(
        [others.sizes[roles.records[: roles.outsiders]], collection.sizes[roles.records[roles.outsiders :]]]
    )
    longest, last_seen = int(sizes[nodes].max(initial=0)), np.full(len(buckets.sizes), -1)
    quiet = replace(workers, on_progress=lambda done, total: None)
    blocks = batches(sizes[nodes] + 256, BLOCK_UNITS)
    for done, rows in enumerate(blocks, 1):
        block, parts = nodes[rows], np.empty(rows.stop - rows.start, np.int64)
        kernels.independent_parts(graph, block, last_seen, parts)
        quiet.run(
            lambda lane: kernels.join_leaders(
                collection.texts, others.texts, graph, roles, lane, test, longest, clusters
            ),
            _lanes(block, parts, sizes[block], workers.threads * _LANES_PER_THREAD if workers.threads > 1 else 1),
        )
        collection.relieve(workers)
        others.relieve(workers)
        workers.on_progress(done, len(blocks))
    joined = np.flatnonzero(clusters.leaders >= 0)
    partners = roles.records[clusters.leaders[joined]]
    return Matches(roles.records[joined], partners, clusters.similarities[joined], roles.records[clusters.capped])


def _lanes(block: Numbers, parts: Numbers, sizes: Numbers, count: int) -> list[Numbers]:
    """Deal whole parts into about `count` lanes of equal work, the heaviest part first."""
    weights = np.bincount(parts, sizes).astype(np.int64)
    heaviest = (-weights).argsort()
    lane_of = np.empty(len(weights), np.int64)
    lane_of[heaviest] = (np.cumsum(weights[heaviest]) - weights[heaviest]) * count // (weights.sum() + 1)
    lanes = lane_of[parts]
    return [block[lanes == lane] for lane in np.unique(lanes)]
