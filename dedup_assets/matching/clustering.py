"""Verified matches: within one party, or between two."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from dedup_assets.kernels import leaders as kernels
from dedup_assets.kernels.jit import Flags, Keys, Numbers, Scores
from dedup_assets.kernels.leaders import Clusters, Graph, Roles
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.buckets import Buckets, Party, find_buckets
from dedup_assets.matching.index import KeyIndex
from dedup_assets.workers import Workers, batches

MAX_TESTS = 500  # for one record, in crowded buckets
SHORTLIST = 8  # the most similar leaders, on which a referee is asked
BLOCK_UNITS = 1 << 23
_LANES_PER_THREAD = 4
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)

Referee = Callable[[int, int], bool]


@dataclass(frozen=True)
class Conditions:
    """What a pair must meet besides the exact test. Arrays have an entry for each record of their collection."""

    referee: Referee | None = None  # is given a record and its would-be leader
    days: Scores | None = None  # rows of a record's own day, and the first and last of its exact copies
    max_gap: float = 0
    simhashes: tuple[Keys, Keys] | None = None  # of the party, and of the outside one
    exhaustive: bool = False


@dataclass(frozen=True)
class Matches:
    """`records[i]` passed against `partners[i]`. The `refused` ones passed the exact test, and failed a condition."""

    records: Numbers
    partners: Numbers
    similarities: Scores
    capped: int = 0  # records without a match whose search was cut short
    refused: "Matches | None" = field(default=None, repr=False)

    @classmethod
    def none(cls) -> "Matches":
        """Return no matches."""
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def where(self, rows: Numbers | Flags) -> "Matches":
        """Keep some of the pairs."""
        return Matches(self.records[rows], self.partners[rows], self.similarities[rows])


_PLAIN = Conditions()


def cluster(party: Party, buckets: Buckets, test: Test, workers: Workers, conditions: Conditions = _PLAIN) -> Matches:
    """Join each record to its most similar earlier leader.

    A record that joins none becomes a leader, so nothing chains.
    """
    return _settle(party, None, buckets, test, workers, conditions)


def link(
    party: Party, sides: Numbers, buckets: Buckets, test: Test, workers: Workers, conditions: Conditions = _PLAIN
) -> Matches:
    """Find for each record the most similar earlier one on another side."""
    return _settle(party, None, buckets, test, workers, conditions, sides)


def near_copies(
    party: Party,
    index: KeyIndex,
    outside: Party,
    outside_index: KeyIndex,
    test: Test,
    workers: Workers,
    conditions: Conditions = _PLAIN,
) -> Matches:
    """Find for each record the most similar one of another collection."""
    hits = list(workers.map(lambda band: outside_index.shared(index, band), range(index.bands)))
    outside = outside.among(outside_index.records(np.concatenate([theirs for theirs, _ in hits])))
    party = party.among(index.records(np.concatenate([mine for _, mine in hits])))
    if not len(outside.records) or not len(party.records):
        return Matches.none()
    buckets = find_buckets([outside, party], [outside_index, index], hits.__getitem__, test, workers)
    return _settle(party, outside, buckets, test, workers, conditions)


def exact_copies(party: Party, outside: Party) -> Matches:
    """Find for each record the first one of `outside` with the same SHA-256, other than itself."""
    own_index, outside_index = party.collection.by_digest, outside.collection.by_digest
    mine, theirs = [own_index.repeated(0)] * 2 if party is outside else own_index.shared(outside_index, 0)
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
    pairs = pairs.filter(pl.col("record") != pl.col("record_right")) if party is outside else pairs
    records, partners = (pairs[name].to_numpy(writable=True) for name in ("record", "record_right"))
    return Matches(records, partners, np.ones(len(pairs)))


def _roles(party: Party, outside: Party | None, conditions: Conditions, sides: Numbers | None) -> Roles:
    parties = [outside, party] if outside else [party]
    records, hashes = np.concatenate([each.records for each in parties]), conditions.simhashes
    return Roles(
        records=records,
        scopes=np.concatenate([each.scopes for each in parties]),
        sides=np.arange(len(records)) if sides is None else sides,
        simhashes=np.concatenate([hashes[1][parties[0].records], hashes[0][party.records]])
        if hashes
        else np.empty(0, np.uint64),
        days=np.empty((0, 3)) if conditions.days is None else conditions.days[records],
        max_gap=float(conditions.max_gap),
        outsiders=len(outside.records) if outside else 0,
        everyone_leads=sides is not None,
        max_tests=1 << 62 if conditions.exhaustive else MAX_TESTS,
        referee=0,
        shortlist=1 if not conditions.referee else len(parties[0].records) if conditions.exhaustive else SHORTLIST,
    )


def _settle(
    party: Party,
    outside: Party | None,
    buckets: Buckets,
    test: Test,
    workers: Workers,
    conditions: Conditions,
    sides: Numbers | None = None,
) -> Matches:
    """Take the nodes in rank-ordered blocks.

    Threads share a block by its independent parts, so the result is the serial one.
    """
    roles, collection, others = (
        _roles(party, outside, conditions, sides),
        party.collection,
        (outside or party).collection,
    )
    count, errors = len(roles.records), []

    def answer(record: int, leader: int) -> bool:
        try:
            return bool(conditions.referee and conditions.referee(record, leader))
        except BaseException as error:  # it cannot pass through the kernel
            errors.append(error)
            return True

    callback = _CALLBACK(answer)
    if conditions.referee:
        roles = roles._replace(referee=ctypes.cast(callback, ctypes.c_void_p).value or 0)
    offsets, seats = np.zeros(count + 2, np.int64), np.empty(len(buckets.members), np.uint32)
    kernels.seat_nodes(buckets.members, buckets.sizes, offsets, seats)
    graph = Graph(offsets, seats, buckets.first_crowded)
    clusters = Clusters(
        leaders=np.full(count, -1),
        similarities=np.empty(count),
        refused=np.zeros(count, np.bool_),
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
        if errors:
            raise errors[0]
        collection.relieve(workers)
        others.relieve(workers)
        workers.on_progress(done, len(blocks))
    found, passed = (
        Matches(roles.records, roles.records[clusters.leaders], clusters.similarities),
        clusters.leaders >= 0,
    )
    return replace(
        found.where(passed & ~clusters.refused),
        capped=int(clusters.capped.sum()),
        refused=found.where(clusters.refused),
    )


def _lanes(block: Numbers, parts: Numbers, sizes: Numbers, count: int) -> list[Numbers]:
    """Deal whole parts into about `count` lanes of equal work, the heaviest part first."""
    weights = np.bincount(parts, sizes).astype(np.int64)
    heaviest = (-weights).argsort()
    lane_of = np.empty(len(weights), np.int64)
    lane_of[heaviest] = (np.cumsum(weights[heaviest]) - weights[heaviest]) * count // (weights.sum() + 1)
    lanes = lane_of[parts]
    return [block[lanes == lane] for lane in np.unique(lanes)]
