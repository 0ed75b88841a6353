"""Records' texts one at a time, in any order, without holding them in memory."""

import os
import tempfile
import threading
import weakref
from pathlib import Path

import numpy as np
import pyarrow as pa

from dedup_assets.store.records import Records


class TextCache:
    """The first text that is asked of a shard has all of the shard's unpacked into a nameless file."""

    def __init__(self, records: Records, scratch: Path | None) -> None:
        self._records = records
        self._scratch = scratch
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets: dict[int, np.ndarray] = {}
        self._latest = -1, ""  # a long text is often asked for many times in a row

    def __reduce__(self) -> tuple[object, ...]:
        return TextCache, (self._records, self._scratch)

    def __getitem__(self, record: int) -> str:
        latest, text = self._latest
        if record == latest:
            return text
        number = int(self._records.firsts.searchsorted(record, "right")) - 1
        with self._lock:
            if number not in self._offsets:
                texts = self._records.texts(self._records.shards[number]).cast(pa.large_string())
                _, offsets, data = texts.buffers()
                self._offsets[number] = np.frombuffer(offsets, np.int64)[texts.offset :] + self._file.tell()
                self._file.write(data or b"")
                self._file.flush()
        row = record - self._records.firsts[number]
        start, end = self._offsets[number][row : row + 2].tolist()
        text = os.pread(self._file.fileno(), end - start, start).decode()
        self._latest = record, text
        return text
