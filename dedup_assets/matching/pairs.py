"""The exact test on given pairs."""

import numpy as np

from dedup_assets.kernels import overlap
from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.kernels.overlap import FAILED, Test
from dedup_assets.matching.bands import Scheme
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.minhash import is_long_enough
from dedup_assets.workers import Workers


def measure(collection: Collection, records: Numbers, width: int, workers: Workers) -> Numbers:
    """Return a row for each record: its shingles, the distinct ones, and the distinct ones outside boilerplate."""
    sizes = np.empty((len(records), 3), np.int64)

    def fill(rows: slice) -> None:
        overlap.measure(collection.texts, records[rows], width, collection.longest(records[rows]), sizes[rows])
        collection.relieve(workers)

    workers.run(fill, collection.batches(records))
    return sizes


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
    if sizes is None:
        distinct, places = np.unique(records, return_inverse=True)
        sizes = measure(collection, distinct, test.width, workers)[places]
    order, scores = partners.argsort(kind="stable"), np.empty(len(records))

    def score(rows: slice) -> None:
        pairs = order[rows]
        longest, found = max(collection.longest(records[pairs]), others.longest(partners[pairs])), np.empty(len(pairs))
        overlap.verify_pairs(
            others.texts, partners[pairs], collection.texts, records[pairs], sizes[pairs], test, longest, found
        )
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
    """Judge pairs from scratch, as exact copies or, given a scheme, by the test.

    Return the scores, and which are exact.
    """
    same = (collection.digests[records] == others.digests[partners]).all(axis=1) & (collection.characters[records] > 0)
    scores = np.where(same, 1.0, FAILED)
    if scheme:
        near = ~same & is_long_enough(collection, records, scheme) & is_long_enough(others, partners, scheme)
        scores[near] = score_pairs(collection, records[near], others, partners[near], test, workers)
    return scores, same
