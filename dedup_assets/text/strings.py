"""Large arrays of strings, searched and sorted without a copy of them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dedup_assets.kernels import strings as kernels
from dedup_assets.kernels.jit import Bytes, Hashes, Keys, Numbers, frozen
from dedup_assets.kernels.strings import Strings
from dedup_assets.runtime.workers import Workers, slices

_RUN = 1 << 16


def strings_of(array: pa.Array) -> Strings:
    """View strings or binary values. A null is whatever bytes it has, as a rule none."""
    _, offsets, data = array.buffers()
    large = array.type in (pa.large_string(), pa.large_binary())
    bounds = np.frombuffer(offsets, np.int64 if large else np.int32)[array.offset : array.offset + len(array) + 1]
    return Strings(frozen(np.frombuffer(data or b"", np.uint8)), frozen(bounds.astype(np.int64, copy=False)))


def rows_as_strings(rows: Bytes) -> Strings:
    """View each row of a matrix of bytes as a string."""
    return Strings(frozen(rows).ravel(), frozen(np.arange(len(rows) + 1) * rows.shape[1]))


def spooled(chunks: Iterable[pa.Array], workers: Workers) -> pa.Array:
    """Concatenate strings without nulls into one array, which lies in files if it is large."""
    data, offsets = workers.spool(np.uint8), workers.spool(np.int64)
    offsets.append(np.zeros(1))
    for own, bounds in map(strings_of, filter(len, chunks)):
        offsets.append(bounds[1:] + (data.count - bounds[0]))
        data.append(own[bounds[0] : bounds[-1]])
    buffers = [None, pa.py_buffer(offsets.finish()), pa.py_buffer(data.finish())]
    return pa.Array.from_buffers(pa.large_string(), offsets.count - 1, buffers)


def hashes_of(strings: Strings) -> Keys:
    """Hash each string to 64 bits."""
    hashes = np.empty(len(strings.offsets) - 1, np.uint64)
    kernels.hash_strings(strings, hashes)
    return hashes


class StringTable:
    """Finds the first row that has a string. `repeats` are the rows that are not the first, and `firsts` theirs."""

    def __init__(self, listed: Strings, workers: Workers) -> None:
        count = len(listed.offsets) - 1
        self._listed = listed
        self._slots = np.zeros(count + count // 2 + 1, np.uint64)
        repeats, firsts = workers.spool(np.int64), workers.spool(np.int64)

        def hashed(rows: slice) -> tuple[int, Strings, Keys]:
            own = Strings(listed.data, listed.offsets[rows.start : rows.stop + 1])
            return rows.start, own, hashes_of(own)

        for first, own, hashes in workers.map(hashed, slices(count)):
            found = np.empty(len(hashes), np.int64)
            kernels.look_up(listed, self._slots, own, hashes, first, found)
            later = np.flatnonzero(found != np.arange(first, first + len(found)))
            repeats.append(first + later)
            firsts.append(found[later])
        self.repeats, self.firsts = repeats.finish(), firsts.finish()

    def find(self, asked: Strings) -> Numbers:
        """Return each string's first row, or -1."""
        found = np.empty(len(asked.offsets) - 1, np.int64)
        kernels.look_up(self._listed, self._slots, asked, hashes_of(asked), -1, found)
        return found


def sort_by_string(strings: Strings, rows: Hashes, workers: Workers) -> None:
    """Sort rows in place by their strings' bytes, stably."""
    spare = np.empty_like(rows)
    done = 1
    width = _RUN
    while done < len(rows):

        def merge(own: slice, done: int = done) -> None:
            kernels.merge_runs(strings, rows[own], done, spare[own])

        workers.run(merge, slices(len(rows), width))
        done, width = width, 4 * width
