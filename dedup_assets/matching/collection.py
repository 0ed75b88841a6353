"""Records in one view, on disk: digests, lengths, and units that are read through a memory map."""

import mmap
import os
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.kernels.jit import Bytes, Keys, Numbers, frozen
from dedup_assets.kernels.shingles import Texts
from dedup_assets.matching.index import KeyIndex
from dedup_assets.matching.text import Prepared, View, prepare
from dedup_assets.workers import Workers, batches

_BATCH_UNITS = 1 << 21
_UNITS_PER_RECORD = 64  # what a record costs, however short it is
_WATCH_SECONDS = 0.005
_this_process = cache(psutil.Process)
_SUMMARY = np.dtype([("digest", "u1", 32), ("characters", "<i8"), ("tokens", "<i8"), ("size", "<i8")])


@dataclass(frozen=True)
class Collection:
    """Arrays indexed by record number. A record with no text has no characters."""

    view: View
    digests: Bytes
    characters: Numbers
    tokens: Numbers
    sizes: Numbers
    texts: Texts
    by_digest: KeyIndex
    mapping: mmap.mmap
    most_mapped: int = 1 << 30

    @classmethod
    def write(cls, folder: Path, view: View, prepared: Iterable[Prepared]) -> "Collection":
        """Store batches as they come."""
        folder.mkdir(parents=True)
        with (folder / "units.u32").open("wb") as units, (folder / "records.bin").open("wb") as records:
            for batch in prepared:
                units.writelines(piece.data for piece in batch.units)
                columns: list[np.ndarray] = [batch.digests, batch.characters, batch.tokens, batch.sizes]
                records.write(np.rec.fromarrays(columns, dtype=_SUMMARY).data)
            for file, spare in (units, 4), (records, _SUMMARY.itemsize):
                file.write(bytes(spare))  # an empty file cannot be mapped
        summary = np.memmap(folder / "records.bin", _SUMMARY, "r")[:-1]
        filled = np.flatnonzero(summary["characters"])
        prefixes = summary["digest"][filled, :8].view(np.uint64).reshape(1, -1)
        KeyIndex.build(folder / "digests.index", 1, filled, [prefixes], Workers())
        return cls.open(folder, view)

    @classmethod
    def of_texts(cls, texts: pa.Array, view: View, scratch: Path | None, workers: Workers) -> "Collection":
        """Prepare texts from elsewhere, such as evaluation items. Their files vanish with the collection."""
        tasks = batches(pc.binary_length(texts).to_numpy().astype(np.int64) + _UNITS_PER_RECORD, 4 * _BATCH_UNITS)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            return cls.write(Path(folder, view.name), view, workers.map(lambda rows: prepare(texts[rows], view), tasks))

    @classmethod
    def open(cls, folder: Path, view: View) -> "Collection":
        """Open what `write` stored."""
        summary = np.asarray(np.memmap(folder / "records.bin", _SUMMARY, "r"))[:-1]
        with (folder / "units.u32").open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        offsets = np.cumulative_sum(summary["size"], include_initial=True)
        unmarked = np.empty((0, 2), np.int64), np.zeros(len(offsets), np.int64)
        texts = Texts(frozen(np.frombuffer(mapping, np.uint32)), offsets, *unmarked)
        by_digest = KeyIndex.open(folder / "digests.index")
        return cls(
            view,
            summary["digest"],
            summary["characters"],
            summary["tokens"],
            summary["size"],
            texts,
            by_digest,
            mapping,
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def with_marks(self, marks: Numbers) -> "Collection":
        """Add boilerplate, given as sorted rows of record, start and end."""
        offsets = np.cumulative_sum(np.bincount(marks[:, 0], minlength=len(self)), include_initial=True)
        return replace(self, texts=self.texts._replace(marks=marks[:, 1:].copy(), mark_offsets=offsets))

    def digest_array(self, records: Numbers) -> pa.Array:
        """Return the SHA-256 of records, for a table."""
        return pa.Array.from_buffers(pa.binary(32), len(records), [None, pa.py_buffer(self.digests[records].ravel())])

    def short_digests(self, records: Numbers | slice = slice(None)) -> Keys:
        """Return the first 64 bits of records' SHA-256."""
        return np.ascontiguousarray(self.digests[records, :8]).view(np.uint64)[:, 0]

    def longest(self, records: Numbers) -> int:
        """Return the most units that any of the records has."""
        return int(self.sizes[records].max(initial=0))

    def batches(self, records: Numbers, scale: int = 1) -> list[slice]:
        """Cut a list of records into tasks of about equal work."""
        return batches(self.sizes[records] + _UNITS_PER_RECORD, scale * _BATCH_UNITS)

    @contextmanager
    def kept_mapped(self, workers: Workers) -> Iterator["Collection"]:
        """Let more of the units stay mapped, for work that jumps between all records or passes over them often.

        One such task can touch every page, so a thread watches the limit meanwhile.
        """
        mapped, done = replace(self, most_mapped=sys.maxsize), threading.Event()

        def watch() -> None:
            while not done.wait(_WATCH_SECONDS):
                mapped.relieve(workers)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield mapped
        finally:
            done.set()
        self.relieve(workers)

    def relieve(self, workers: Workers) -> None:
        """Unmap the units read so far if they take too much memory. They stay in the page cache."""
        allowed = min(workers.memory // 6, self.most_mapped)
        if len(self.mapping) > allowed // 2:
            memory = _this_process(os.getpid()).memory_info()
            if getattr(memory, "shared", memory.rss) > allowed:
                self.mapping.madvise(mmap.MADV_DONTNEED)
