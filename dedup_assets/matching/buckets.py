"""Which records are worth testing against each other: buckets, never all pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dedup_assets.kernels import buckets as kernels
from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.index import KeyIndex, ranges
from dedup_assets.workers import Workers

CROWDED = 64  # a band's bucket with more members gives way to the prefix filter
_COUNTED_UNITS = 1 << 24  # rarity is estimated on a sample of this size


@dataclass(frozen=True)
class Party:
    """Records that take part in a search, the preferred first. Only records of one scope can pair."""

    collection: Collection
    records: Numbers
    scopes: Numbers

    @classmethod
    def unscoped(cls, collection: Collection, records: Numbers) -> "Party":
        """Let any of the records pair with any other."""
        return cls(collection, records, np.zeros(len(records), np.int64))

    @cached_property
    def places(self) -> Hashes:
        """Each record's place in `records`, counted from 1, or 0 if it takes no part."""
        places = np.zeros(len(self.collection), np.uint32)
        places[self.records] = np.arange(1, len(self.records) + 1, dtype=np.uint32)
        return places

    @cached_property
    def salts(self) -> Keys:
        """The scopes, as values to add to a 32-bit hash."""
        return self.scopes.astype(np.uint64) << np.uint64(32)

    def among(self, records: Numbers) -> "Party":
        """Keep those that are in `records` too."""
        places = np.sort(self.places[records]).astype(np.int64)
        return self.where(places[np.diff(places, prepend=0) > 0] - 1)

    def where(self, rows: Numbers | Hashes | Flags) -> "Party":
        """Keep some of the rows."""
        return replace(self, records=self.records[rows], scopes=self.scopes[rows])


@dataclass(frozen=True)
class Buckets:
    """Groups of nodes, where a node is a place among the parties' records. A member is node * 2 + FRINGE."""

    members: Hashes
    sizes: Numbers
    first_crowded: int

    def with_several(self, sides: Numbers) -> "Buckets":
        """Keep the buckets whose nodes are not all on one side."""
        own, firsts = sides[self.members >> 1], self.sizes.cumsum() - self.sizes
        mixed = np.minimum.reduceat(own, firsts) < np.maximum.reduceat(own, firsts)
        return Buckets(
            self.members[mixed.repeat(self.sizes)], self.sizes[mixed], int(mixed[: self.first_crowded].sum())
        )


@dataclass(frozen=True)
class _Groups:
    members: Hashes
    sizes: Numbers
    names: Keys


def own_buckets(party: Party, index: KeyIndex, test: Test, workers: Workers) -> Buckets:
    """Group a party's records by band key and scope."""
    return find_buckets([party], [index], lambda band: [index.repeated(band)], test, workers)


def find_buckets(
    parties: Sequence[Party],
    indexes: Sequence[KeyIndex],
    entries_of: Callable[[int], Sequence[Keys]],
    test: Test,
    workers: Workers,
) -> Buckets:
    """Group the parties' records. `entries_of` gives each party's entries of a band."""
    scopes = np.concatenate([party.scopes for party in parties])
    firsts = np.cumsum([0, *(len(party.records) for party in parties)]).tolist()
    bits, key_shift = (2 * len(scopes)).bit_length(), max(index.bits for index in indexes)
    places = [party.places for party in parties]

    def band_groups(band: int) -> _Groups:
        parts = entries_of(band)
        entries, count = np.empty(sum(map(len, parts)), np.uint64), 0
        for part, index, place, first in zip(parts, indexes, places, firsts, strict=False):
            count += kernels.scoped_entries(part, key_shift, index.bits, place, first, scopes, bits, entries[count:])
        return _group(entries[:count], bits)

    groups: list[_Groups] = []
    for group in workers.spread(band_groups, range(indexes[0].bands)):
        groups.append(group)
        if sum(len(each.members) for each in groups[1:]) > max(workers.memory // 256, len(groups[0].members)):
            groups = [_distinct(groups)]  # near copies share most bands
    banded = _distinct(groups)
    roomy = int(banded.sizes.searchsorted(CROWDED, "right"))
    seated = banded.sizes[:roomy].sum()
    if roomy == len(banded.sizes):
        return Buckets(banded.members, banded.sizes, roomy)
    crowd = np.flatnonzero(np.bincount(banded.members[seated:] >> 1))
    pieces = [
        _prefix_entries(
            party,
            first,
            crowd[(first <= crowd) & (crowd < first + len(party.records))],
            scopes,
            counts,
            test,
            bits,
            workers,
        )
        for counts in [_rarity(parties[-1], crowd[crowd >= firsts[-2]] - firsts[-2], test)]
        for party, first in zip(parties, firsts, strict=False)
    ]
    prefixed = _distinct([_group(np.concatenate([piece for part in pieces for piece in part]), bits)])
    members = np.concatenate([banded.members[:seated], prefixed.members])
    return Buckets(members, np.concatenate([banded.sizes[:roomy], prefixed.sizes]), roomy)


def _group(entries: Keys, bits: int) -> _Groups:
    entries.sort()
    members, sizes, names = (
        np.empty(len(entries), np.uint32),
        np.empty(len(entries) // 2, np.int64),
        np.empty(len(entries) // 2, np.uint64),
    )
    buckets, filled = kernels.group(entries, bits, members, sizes, names)
    return _Groups(members[:filled].copy(), sizes[:buckets].copy(), names[:buckets].copy())


def _distinct(groups: list[_Groups]) -> _Groups:
    """Drop buckets that repeat another's members, and order the rest by size: small ones hold the likeliest matches."""
    members = np.concatenate([group.members for group in groups])
    sizes, names = np.concatenate([group.sizes for group in groups]), np.concatenate([group.names for group in groups])
    order = names.argsort()
    order = order[np.diff(names[order], prepend=np.uint64(0)) != 0]
    order = order[sizes[order].argsort(kind="stable")]
    ends = np.cumsum(sizes)[order]
    return _Groups(members[ranges(ends - sizes[order], ends)], sizes[order], names[order])


def _rarity(party: Party, rows: Numbers, test: Test) -> Hashes:
    records = party.records[rows]
    units = int(party.collection.sizes[records].sum())
    sample = records[:: units // _COUNTED_UNITS + 1].copy()
    counts = np.zeros(1 << min(units.bit_length() + 1, 22), np.uint32)
    kernels.count_shingles(party.collection.texts, sample, test.width, party.collection.longest(sample), counts)
    return counts


def _prefix_entries(
    party: Party, first: int, nodes: Numbers, scopes: Numbers, counts: Hashes, test: Test, bits: int, workers: Workers
) -> list[Keys]:
    collection, records = party.collection, party.records[nodes - first]

    def entries_of(rows: slice) -> Keys:
        batch = records[rows]
        entries = np.empty(int((1 - test.threshold) * collection.sizes[batch].sum()) + 2 * len(batch), np.uint64)
        count = kernels.prefix_entries(
            collection.texts, batch, nodes[rows], scopes, test, counts, collection.longest(batch), bits, entries
        )
        return entries[:count].copy()

    return list(workers.spread(entries_of, collection.batches(records)))
