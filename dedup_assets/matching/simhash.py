"""SimHash block tables: two hashes within 3 bits agree on two of five blocks, so one of ten tables finds them."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from dedup_assets.kernels import simhash as kernels
from dedup_assets.kernels.jit import Keys, Numbers
from dedup_assets.kernels.leaders import SIMHASH_BITS
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.index import KeyIndex
from dedup_assets.workers import Workers

VERSION = 1
WIDTH = 2  # an edit changes fewer short shingles, and so fewer bits

_BLOCKS = [sum(1 << bit for bit in range(block, 64, SIMHASH_BITS + 2)) for block in range(SIMHASH_BITS + 2)]
_MASKS = np.array([first | second for first, second in combinations(_BLOCKS, 2)], np.uint64)


@dataclass(frozen=True)
class SimHashes:
    """`hashes` is indexed by record number."""

    hashes: Keys
    tables: KeyIndex

    @classmethod
    def build(
        cls, collection: Collection, records: Numbers, workers: Workers, folder: Path | None = None
    ) -> "SimHashes":
        """Hash and index ascending `records`."""
        hashes = np.zeros(len(collection), np.uint64)

        def keys_of(rows: slice) -> Keys:
            batch = records[rows]
            found, keys = np.empty(len(batch), np.uint64), np.empty((len(_MASKS), len(batch)), np.uint64)
            kernels.simhash(collection.texts, batch, WIDTH, collection.longest(batch), found)
            kernels.block_keys(found, _MASKS, keys)
            hashes[batch] = found
            collection.relieve(workers)
            return keys

        keys = workers.map(keys_of, collection.batches(records))
        tables = KeyIndex.build(folder and folder / "tables.index", len(_MASKS), records, keys, workers)
        if folder:
            np.save(folder / "hashes.npy", hashes)
        return cls(hashes, tables)

    @classmethod
    def open(cls, folder: Path) -> "SimHashes":
        """Open what `build` stored."""
        return cls(np.asarray(np.load(folder / "hashes.npy", mmap_mode="r")), KeyIndex.open(folder / "tables.index"))
