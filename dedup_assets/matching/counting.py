"""Count 64-bit keys over a whole corpus in bounded memory, and look keys up in the result."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from dedup_assets.kernels.jit import Keys, Numbers
from dedup_assets.kernels.lines import find_keys
from dedup_assets.workers import Workers, batches

_RANGE_STARTS = np.arange(1024, dtype=np.uint64) << np.uint64(54)
_KEYS_PER_TASK = 1 << 21


def frequent_keys(
    keys_of: Callable[[slice], Keys], tasks: Sequence[slice], at_least: int, scratch: Path, workers: Workers
) -> Keys:
    """Return, sorted, the keys that the tasks give `at_least` times.

    Sorted runs are spilled, then counted range by range.
    """

    def sorted_run(task: slice) -> Keys:
        keys = keys_of(task)
        keys.sort()
        return (
            keys
            if len(keys) <= at_least
            else keys[np.concatenate([np.ones(at_least, np.bool_), keys[at_least:] != keys[:-at_least]])]
        )

    with tempfile.TemporaryFile(dir=scratch) as spill:
        cuts = np.zeros((len(tasks), len(_RANGE_STARTS) + 1), np.int64)
        for task, run in enumerate(workers.map(sorted_run, tasks)):
            cuts[task] = spill.tell() // 8 + np.append(run.searchsorted(_RANGE_STARTS), len(run))
            spill.write(run.data)
        spill.flush()

        def frequent(ranges: slice) -> Keys:
            bounds = cuts[:, [ranges.start, ranges.stop]].tolist()
            pieces = [os.pread(spill.fileno(), 8 * (end - start), 8 * start) for start, end in bounds]
            keys = np.frombuffer(bytearray().join(pieces), np.uint64)
            keys.sort()
            later = keys[at_least - 1 :]
            enough: Keys = later[later == keys[: len(later)]]
            return enough[np.flatnonzero(np.diff(enough, prepend=~enough[:1]))]

        return np.concatenate(list(workers.map(frequent, batches(np.diff(cuts).sum(axis=0), _KEYS_PER_TASK))))


class KeySet:
    """Sorted, well-mixed keys with a directory on their upper bits."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self._shift = 63 - len(keys).bit_length()
        slots = np.bincount((keys >> np.uint64(self._shift)).astype(np.int64), minlength=1 << (64 - self._shift))
        self._directory = np.cumulative_sum(slots, include_initial=True)

    def find(self, keys: Keys) -> Numbers:
        """Return each key's place, or -1."""
        places = np.empty(len(keys), np.int64)
        find_keys(keys, self.keys, self._directory, self._shift, places)
        return places
