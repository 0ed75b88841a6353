"""Finding keys in a sorted array, and grouping them by range."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Hashes, Keys, Numbers, integer, kernel


class KnownKeys(NamedTuple):
    """Sorted, well-mixed keys. `directory[d]` is the first place where `key >> shift` is d or more."""

    keys: Keys
    directory: Hashes
    shift: int


@kernel
def fill_directory(known: KnownKeys) -> None:
    """Fill a directory that starts as zeros."""
    for key in known.keys:
        known.directory[(key >> np.uint64(known.shift)) + np.uint64(1)] += 1
    for slot in range(1, len(known.directory)):
        known.directory[slot] += known.directory[slot - 1]


@kernel
def find_keys(known: KnownKeys, keys: Keys, out: Numbers) -> None:
    """Give each key's place, or -1. The first passes have no branch, so that their cache misses overlap."""
    sorted_keys = known.keys
    directory = known.directory
    shift = np.uint64(known.shift)
    if not len(sorted_keys):
        for i in range(len(keys)):
            out[i] = -1
        return
    last = np.uint64(len(sorted_keys) - 1)
    for start in range(0, len(keys), 512):
        wanted, places = keys[start : start + 512], out[start : start + 512]
        for i in range(len(wanted)):
            places[i] = directory[wanted[i] >> shift]
        for i in range(len(wanted)):
            places[i] += sorted_keys[min(np.uint64(places[i]), last)] < wanted[i]
        for i in range(len(wanted)):
            place = min(np.uint64(places[i]), last)
            while sorted_keys[place] < wanted[i] and place < last:
                place += np.uint64(1)
            places[i] = integer(place) if sorted_keys[place] == wanted[i] else -1


@kernel
def by_range(rows: Keys, shift: int, cuts: Numbers, out: Keys) -> None:
    """Group rows of one or two words by the first one's upper bits, stably. `cuts` starts as zeros, two to spare."""
    top = np.uint64(shift)
    last = rows.shape[1] - 1
    for i in range(len(rows)):
        cuts[(rows[i, 0] >> top) + np.uint64(2)] += 1
    for i in range(1, len(cuts)):
        cuts[i] += cuts[i - 1]
    for i in range(len(rows)):
        own = (rows[i, 0] >> top) + np.uint64(1)
        place = np.uint64(cuts[own])
        out[place, 0], out[place, last] = rows[i, 0], rows[i, last]
        cuts[own] += 1
