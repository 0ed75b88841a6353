"""Exact copies, by SHA-256."""

import numpy as np

from dedup_assets.kernels.jit import Keys, Numbers
from dedup_assets.kernels.strings import Strings
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.clustering import Matches
from dedup_assets.matching.collection import DIGEST
from dedup_assets.matching.strings import StringTable, rows_as_strings
from dedup_assets.workers import Workers

_ENTRIES_PER_TASK = 1 << 16


def exact_copies(party: Party, outside: Party, workers: Workers) -> Matches:
    """Find for each record the first one of `outside` with the same SHA-256 and scope, other than itself."""
    own_index, outside_index = party.collection.by_digest, outside.collection.by_digest
    mine, theirs = [own_index.repeated(0)] * 2 if party is outside else own_index.shared(outside_index, 0)
    starts = np.unique(mine[::_ENTRIES_PER_TASK] >> np.uint64(32) << np.uint64(32))
    partners = np.full(len(party.records), -1, np.int32)

    def entries_in(entries: Keys, task: int) -> Keys:
        bounds = [*entries.searchsorted(starts[task : task + 2]).tolist(), len(entries)]
        return entries[bounds[0] : bounds[1]]

    def match(task: int) -> None:
        right = outside.among(outside_index.records(entries_in(theirs, task)))
        table = StringTable(_scoped_digests(right), Workers())
        if party is outside:
            partners[party.places[right.records[table.repeats]] - 1] = right.records[table.firsts]
        else:
            left = party.among(own_index.records(entries_in(mine, task)))
            found = table.find(_scoped_digests(left))
            partners[party.places[left.records[found >= 0]] - 1] = right.records[found[found >= 0]]

    workers.run(match, range(len(starts)))
    rows: Numbers = np.flatnonzero(partners >= 0)
    return Matches(party.records[rows], partners[rows].astype(np.int64), np.ones(len(rows)))


def _scoped_digests(party: Party) -> Strings:
    digests = party.collection.summary.take(party.records, axis=0)[:, DIGEST]
    return rows_as_strings(np.column_stack([digests, party.scopes]).view(np.uint8))
