"""Each vector's nearest earlier ones, through k-means partitions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import faiss
import numpy as np

from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.runtime.workers import Workers
from dedup_assets.semantic.vectors import Vectors, unit

BLOCK = 1024  # rows that are compared with each other directly
PARTITIONED_FROM = 8192
WANTED_RECALL = 0.98  # of made-up pairs right at the threshold. Real ones lie above it, and are found more often.
_SLACK = 1e-3  # stored vectors are rounded, so the search looks a little under the threshold
_TRAINED_PER_PARTITION = 40
_TRIAL_PAIRS = 2000


@dataclass(frozen=True)
class Proposal:
    """Pairs of a row of one block and an earlier row, in the order of the rows, the nearest partner first."""

    rows: Numbers
    partners: Numbers
    similarities: Scores


def earlier_neighbours(
    vectors: Vectors, rows: Numbers, scopes: Numbers, leads: Flags, threshold: float, most: int, workers: Workers
) -> Iterator[Proposal]:
    """Go through `vectors[rows]` in blocks. `scopes` must be sorted, and proposals count places in `rows`.

    A row is offered every close one before it in its block, and `most` from earlier blocks. The caller clears `leads`
    for rows that must not be offered to later blocks, so a cluster of any size takes up one place among the `most`.
    """
    faiss.omp_set_num_threads(workers.threads)
    index = None
    indexed_scope = -1
    floor = threshold - _SLACK
    for start in range(0, len(rows), BLOCK):
        places = np.arange(start, min(start + BLOCK, len(rows)))
        block = unit(vectors[rows[places]])
        own = scopes[places]
        products = block @ block.T
        later, earlier = np.nonzero(np.tril((products >= floor) & (own == own[:, None]), -1))
        parts = [(later + start, earlier + start, products[later, earlier])]
        if index is not None and own[0] == indexed_scope:
            scores, partners = index.search(block[own == indexed_scope], most)
            close = (scores >= floor) & (partners >= 0)
            parts.append((np.nonzero(close)[0] + start, partners[close], scores[close]))
        later, earlier, scores = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort([earlier, -scores, later])
        yield Proposal(later[order], earlier[order], scores[order].astype(np.float64))

        workers.on_progress(int(places[-1]) + 1, len(rows))
        if places[-1] + 1 < len(rows) and scopes[places[-1] + 1] == own[-1]:
            if index is None or own[-1] != indexed_scope:
                whole = rows[scopes.searchsorted(own[-1]) : scopes.searchsorted(own[-1], "right")]
                index = new_index(vectors, whole, threshold)
                indexed_scope = own[-1]
            added = (own == indexed_scope) & leads[places]
            index.add_with_ids(block[added], places[added])


def new_index(vectors: Vectors, rows: Numbers, threshold: float) -> faiss.Index:
    """Return an empty index for some rows. Many rows get partitions, and as many are probed as the threshold needs."""
    width = vectors.shape[1]
    if len(rows) < PARTITIONED_FROM:
        return faiss.index_factory(width, "IDMap,Flat", faiss.METRIC_INNER_PRODUCT)
    count = 2 * math.isqrt(len(rows))
    random = np.random.default_rng(0)
    sample = unit(vectors[np.sort(random.choice(rows, min(_TRAINED_PER_PARTITION * count, len(rows)), replace=False))])
    index = faiss.index_factory(width, f"IVF{count},SQfp16", faiss.METRIC_INNER_PRODUCT)
    lists = faiss.extract_index_ivf(index)
    lists.cp.spherical = True
    lists.cp.min_points_per_centroid = 1
    index.train(sample)

    # Move some vectors towards others until they are just at the threshold, and see where they land.
    own, towards = (unit(vectors[random.choice(rows, _TRIAL_PAIRS)]) for _ in range(2))
    aside = unit(towards - (own * towards).sum(axis=1, keepdims=True) * own)
    moved = threshold * own + math.sqrt(1 - threshold**2) * aside
    centres = lists.quantizer.reconstruct_n(0, count)
    closeness = moved @ centres.T
    homes = (own @ centres.T).argmax(axis=1)
    needed = (closeness >= np.take_along_axis(closeness, homes[:, None], axis=1)).sum(axis=1)
    lists.nprobe = min(max(4 * int(np.quantile(needed, WANTED_RECALL)), 16), count)
    return index
