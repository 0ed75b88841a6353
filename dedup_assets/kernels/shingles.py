"""Shingles, their MinHash signatures, and the signatures' band keys."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Hashes, Keys, Numbers, kernel
from dedup_assets.kernels.tokens import FLAG_BITS, mix

PERMUTATION_BLOCK = 64
_CHUNK = 2048  # shingles handled at once, so that they stay in the first-level cache


class Texts(NamedTuple):
    """Record r has `units[offsets[r] : offsets[r + 1]]`.

    Its boilerplate is rows `mark_offsets[r] : mark_offsets[r + 1]` of `marks`: starts and ends within the record.
    """

    units: Hashes
    offsets: Numbers
    marks: Numbers
    mark_offsets: Numbers


@kernel
def hash_shingles(units: Hashes, width: int, out: Hashes) -> int:
    """Hash every run of `width` units, and return how many there are."""
    count = max(len(units) - width + 1, 0)
    for start in range(0, count, _CHUNK):
        hashes = out[start : min(start + _CHUNK, count)]
        for i in range(len(hashes)):
            hashes[i] = 0
        for step in range(width):
            window = units[start + step :]
            for i in range(len(hashes)):
                value = np.uint32(np.uint32(hashes[i] + np.uint32(window[i] >> FLAG_BITS)) * np.uint32(0x9E3779B1))
                hashes[i] = value ^ np.uint32(value >> 15)
    return count


@kernel
def lower_minima(shingles: Hashes, count: int, factors: Hashes, terms: Hashes, minima: Hashes) -> None:
    """Lower a signature by more shingles, as datasketch's `affine32` does. Overwrites `shingles`, and 7 slots more."""
    for i in range(count):
        value = shingles[i]
        value = np.uint32(np.uint32(value ^ np.uint32(value >> 16)) * np.uint32(0x85EBCA6B))
        value = np.uint32(np.uint32(value ^ np.uint32(value >> 13)) * np.uint32(0xC2B2AE35))
        shingles[i] = value ^ np.uint32(value >> 16)
    for i in range(count, count + 7):
        shingles[i] = shingles[0]
    # Eight shingles a turn: the permutations are then loaded an eighth as often.
    for i in range(0, count, 8):
        h0, h1, h2, h3 = shingles[i], shingles[i + 1], shingles[i + 2], shingles[i + 3]
        h4, h5, h6, h7 = shingles[i + 4], shingles[i + 5], shingles[i + 6], shingles[i + 7]
        for p in range(len(minima)):
            a, b = factors[p], terms[p]
            low = min(np.uint32(a * h0 + b), np.uint32(a * h1 + b), np.uint32(a * h2 + b), np.uint32(a * h3 + b))
            high = min(np.uint32(a * h4 + b), np.uint32(a * h5 + b), np.uint32(a * h6 + b), np.uint32(a * h7 + b))
            minima[p] = min(minima[p], low, high)


@kernel
def sign(texts: Texts, records: Numbers, width: int, factors: Hashes, terms: Hashes, signatures: Hashes) -> None:
    """Fill one row of `signatures` for each record."""
    shingles = np.empty(_CHUNK + 8, np.uint32)
    for row in range(len(records)):
        units = texts.units[texts.offsets[records[row]] : texts.offsets[records[row] + 1]]
        minima = signatures[row]
        for p in range(len(minima)):
            minima[p] = 0xFFFFFFFF
        for start in range(0, len(units) - width + 1, _CHUNK):
            count = hash_shingles(units[start : start + _CHUNK + width - 1], width, shingles)
            lower_minima(shingles, count, factors, terms, minima)


@kernel
def band_keys(signatures: Hashes, rows: int, keys: Keys) -> None:
    """Hash each band of each signature into `keys[band, record]`."""
    for record in range(len(signatures)):
        for band in range(len(keys)):
            key = mix(np.uint64(band + 1))
            for row in range(band * rows, (band + 1) * rows):
                key = (key ^ key >> np.uint64(29) ^ signatures[record, np.uint64(row)]) * np.uint64(0x9E3779B97F4A7C15)
            keys[band, record] = mix(key)
