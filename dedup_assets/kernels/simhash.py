"""64-bit SimHash, and the keys of its block tables."""

import numpy as np

from dedup_assets.kernels.jit import Keys, Numbers, integer, kernel
from dedup_assets.kernels.overlap import load, new_workspace
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.tokens import mix


@kernel
def simhash(texts: Texts, records: Numbers, width: int, longest: int, out: Keys) -> None:
    """Set each bit that is set in the hashes of over half of a record's distinct shingles."""
    work = new_workspace(longest)
    votes = np.empty(64, np.uint64)
    for row in range(len(records)):
        count = load(texts, records[row], width, work.slots, work.shingles).distinct
        for bit in range(64):
            votes[bit] = 0
        for shingle in work.shingles[:count]:
            hashed = mix(np.uint64(shingle) + np.uint64(1))
            for bit in range(len(votes)):
                votes[bit] += hashed >> np.uint64(bit) & np.uint64(1)
        out[row] = 0
        for bit in range(64):
            out[row] |= np.uint64(2 * integer(votes[bit]) > count) << np.uint64(bit)


@kernel
def block_keys(hashes: Keys, masks: Keys, keys: Keys) -> None:
    """Hash the bits that each table's mask selects into `keys[table, record]`."""
    for table in range(len(masks)):
        for row in range(len(hashes)):
            keys[table, row] = mix(hashes[row] & masks[table])
