"""Exact copies, by SHA-256."""

import numpy as np

from dedup_assets.kernels.jit import Keys, Numbers
from dedup_assets.kernels.strings import Strings
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.clustering import Matches
from dedup_assets.matching.collection import DIGEST
from dedup_assets.runtime.workers import Workers
from dedup_assets.text.strings import StringTable, rows_as_strings

_ENTRIES_PER_TASK = 1 << 16


def exact_copies(scoped: ScopedRecords, outside: ScopedRecords, workers: Workers) -> Matches:
    """Find for each record the first one of `outside` with the same SHA-256 and scope, other than itself."""
    own_index, outside_index = scoped.collection.by_digest, outside.collection.by_digest
    if scoped is outside:
        mine = theirs = own_index.repeated(0)
    else:
        mine, theirs = own_index.shared(outside_index, 0)
    starts = np.unique(mine[::_ENTRIES_PER_TASK] >> np.uint64(32) << np.uint64(32))
    partners = np.full(len(scoped.records), -1, np.int32)

    def entries_in(entries: Keys, task: int) -> Keys:
        bounds = [*entries.searchsorted(starts[task : task + 2]).tolist(), len(entries)]
        return entries[bounds[0] : bounds[1]]

    def match(task: int) -> None:
        right = outside.among(outside_index.records(entries_in(theirs, task)))
        table = StringTable(_scoped_digests(right), Workers())
        if scoped is outside:
            partners[scoped.places[right.records[table.repeats]] - 1] = right.records[table.firsts]
        else:
            left = scoped.among(own_index.records(entries_in(mine, task)))
            found = table.find(_scoped_digests(left))
            partners[scoped.places[left.records[found >= 0]] - 1] = right.records[found[found >= 0]]

    workers.run(match, range(len(starts)))
    rows: Numbers = np.flatnonzero(partners >= 0)
    return Matches(scoped.records[rows], partners[rows].astype(np.int64), np.ones(len(rows)))


def _scoped_digests(scoped: ScopedRecords) -> Strings:
    digests = scoped.collection.summary.take(scoped.records, axis=0)[:, DIGEST]
    return rows_as_strings(np.column_stack([digests, scoped.scopes]).view(np.uint8))
