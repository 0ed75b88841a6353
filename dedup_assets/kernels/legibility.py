"""How surprising a text is to a model of the corpus's own runs of bytes. Nothing repeats a garbled word."""

import numpy as np

from dedup_assets.kernels.jit import Hashes, Scores, integer, kernel
from dedup_assets.kernels.strings import Strings

TABLE_BITS = 22
_ORDER = 6  # the longest run
_PRIOR = 4.0  # how many occurrences of a context weigh as much as the shorter context's prediction


@kernel
def slot_of(recent: np.uint64, length: int) -> np.uint64:
    """Find the count of the latest `length` bytes."""
    run = recent << np.uint64(64 - 8 * length) | np.uint64(length)
    run = (run ^ run >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return run >> np.uint64(64 - TABLE_BITS)


@kernel
def count_runs(texts: Strings, counts: Hashes) -> None:
    """Count every run of up to _ORDER bytes. Any white space is one space."""
    for text in range(len(texts.offsets) - 1):
        recent = np.uint64(32)
        for byte in texts.data[texts.offsets[text] : texts.offsets[text + 1]]:
            if byte > 32 or recent & np.uint64(255) != 32:
                recent = recent << np.uint64(8) | np.uint64(max(byte, 32))
                for length in range(1, _ORDER + 1):
                    counts[slot_of(recent, length)] += 1


@kernel
def surprise(texts: Strings, counts: Hashes, total: int, out: Scores) -> None:
    """Write each text's mean bits per byte. Each run was counted, and is predicted without that one occurrence."""
    before = np.empty(_ORDER + 1)
    for text in range(len(out)):
        recent = np.uint64(32)
        before[:] = 0
        bits = 0.0
        size = integer(0)
        for byte in texts.data[texts.offsets[text] : texts.offsets[text + 1]]:
            if byte > 32 or recent & np.uint64(255) != 32:
                recent = recent << np.uint64(8) | np.uint64(max(byte, 32))
                chance, context = 1 / 256, float(total)
                for length in range(1, _ORDER + 1):
                    seen = counts[slot_of(recent, length)] - 1.0
                    chance = (min(seen, context) + _PRIOR * chance) / (context + _PRIOR)
                    context, before[length] = before[length], seen
                bits -= np.log2(chance)
                size += 1
        out[text] = bits / size if size else 8
