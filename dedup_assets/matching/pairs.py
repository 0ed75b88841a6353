"""The exact test on given pairs."""

import numpy as np

from dedup_assets.kernels import overlap
from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.collection import Collection
from dedup_assets.runtime.workers import Workers


def measure(collection: Collection, records: Numbers, width: int) -> Numbers:
    """Return a row for each record: its shingles, the distinct ones, and the distinct ones outside boilerplate."""
    sizes = np.empty((len(records), 3), np.int64)
    overlap.measure(collection.texts, records, width, collection.longest(records), sizes)
    return sizes


def is_repetitive(collection: Collection, records: Numbers, width: int) -> Flags:
    """Flag the records of which under a quarter of the shingles are distinct."""
    sizes = measure(collection, records, width)
    return 4 * sizes[:, 1] < sizes[:, 0]


def score_pairs(
    collection: Collection,
    records: Numbers,
    others: Collection,
    partners: Numbers,
    test: Test,
    workers: Workers,
    sizes: Numbers | None = None,
) -> Scores:
    """Return each pair's score, or FAILED. In a test of containment, the record is the one that may lie in its partner.

    `sizes` is what `measure` gives for `records`, if that is known.
    """
    order = partners.argsort(kind="stable")
    scores = np.empty(len(records))

    def score(task: tuple[Numbers, Numbers, Numbers | None]) -> Scores:
        own, theirs, known = task
        longest = max(collection.longest(own), others.longest(theirs))
        found = np.empty(len(own))
        if known is None:
            distinct, places = np.unique(own, return_inverse=True)
            known = measure(collection, distinct, test.width)[places]
        overlap.verify_pairs(others.texts, theirs, collection.texts, own, known, test, longest, found)
        return found

    tasks = [order[rows] for rows in collection.batches(records[order])]
    given = ((records[pairs], partners[pairs], None if sizes is None else sizes[pairs]) for pairs in tasks)
    for pairs, found in zip(tasks, workers.spread(score, given, len(tasks)), strict=True):
        scores[pairs] = found
    return scores
