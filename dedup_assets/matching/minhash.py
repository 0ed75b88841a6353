"""MinHash signatures with datasketch's permutations, and the index of their bands."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from dedup_assets.kernels import shingles
from dedup_assets.kernels.jit import Flags, Hashes, Keys, Numbers
from dedup_assets.matching.bands import Scheme
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.index import KeyIndex
from dedup_assets.runtime.workers import Workers
from dedup_assets.text.table_cache import remembered

SEED = 1


@cache
def _permutations(count: int) -> Sequence[Hashes]:
    return remembered(_padded_permutations, count)


def _padded_permutations(count: int) -> list[Hashes]:
    """Return factors and terms, padded so that the kernel's vector loop has no remainder."""
    from datasketch import MinHash  # it loads SciPy

    permutations = np.asarray(MinHash(count, seed=SEED, scheme="affine32").permutations, np.uint32)
    return list(np.pad(permutations, ((0, 0), (0, -count % shingles.PERMUTATION_BLOCK))))


def signatures(collection: Collection, records: Numbers, width: int, count: int) -> Hashes:
    """Return a row for each record. Its first `count` values are the signature."""
    factors, terms = _permutations(count)
    rows = np.empty((len(records), len(factors)), np.uint32)
    shingles.sign(collection.texts, records, width, factors, terms, rows)
    return rows


def is_long_enough(collection: Collection, records: Numbers | slice, scheme: Scheme) -> Flags:
    """Flag the records that may match other than exactly."""
    return (collection.tokens[records] >= scheme.min_tokens) & (collection.sizes[records] >= scheme.width)


def index_bands(
    collection: Collection, records: Numbers, scheme: Scheme, workers: Workers, path: Path | None = None
) -> KeyIndex:
    """Sign those of the records that are long enough, and index their band keys."""
    signed = np.sort(records[is_long_enough(collection, slice(None), scheme)[records]])

    def keys_of(rows: slice) -> Keys:
        keys = np.empty((scheme.bands, rows.stop - rows.start), np.uint64)
        minima = signatures(collection, signed[rows], scheme.width, scheme.bands * scheme.rows)
        shingles.band_keys(minima, scheme.rows, keys)
        return keys

    return KeyIndex.build(path, scheme.bands, signed, keys_of, collection.batches(signed), workers)
