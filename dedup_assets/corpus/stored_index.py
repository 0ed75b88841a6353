"""The index that every published snapshot carries.

Its rules are fixed, so that snapshots agree whatever their settings.
"""

import os
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from dedup_assets.errors import DedupError
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching import simhash
from dedup_assets.matching.bands import Scheme
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.index import KeyIndex
from dedup_assets.matching.minhash import SEED, is_long_enough
from dedup_assets.matching.simhash import SimHashes
from dedup_assets.runtime.memory import mapped_npy
from dedup_assets.runtime.workers import Workers
from dedup_assets.store.files import files_under, flush, read_json, write_json
from dedup_assets.store.published import Published
from dedup_assets.store.records import read_table, table_parts
from dedup_assets.text.normalization import RULES_VERSION
from dedup_assets.text.strings import spooled
from dedup_assets.text.view import View

FIXED_VIEW = View()
FIXED_SCHEME = Scheme(width=5, bands=21, rows=6, min_tokens=20)
ENTRY = np.dtype([("record", "<u4"), ("source_code", "<u4"), ("survives", "?")])
INDEX_RULES: dict[str, int | str] = {
    "version": 1,
    "normalization": RULES_VERSION,
    "minhash": FIXED_SCHEME.name,
    "seed": SEED,
}


def write_entries(folder: Path, entries: np.ndarray, marks: Numbers, sources: list[str | None]) -> None:
    """Store what a search needs: the distinct texts in order of preference, and their boilerplate."""
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "entries.npy", entries)
    np.save(folder / "marks.npy", marks)
    write_json(folder / "sources.json", sources)


class StoredIndex:
    """A published snapshot, opened for searching."""

    def __init__(self, result: Published, workers: Workers) -> None:
        self.result, self.name, folder = result, result.manifest.snapshot, result.folder / "index"
        self._workers = workers
        theirs = result.manifest.index_rules
        if differing := [
            f"{key} {theirs.get(key)}, not {value}" for key, value in INDEX_RULES.items() if theirs.get(key) != value
        ]:
            raise DedupError(
                f'The index of the snapshot "{self.name}" was made with {"; ".join(differing)}. '
                "Rebuild it with dedup backfill."
            )
        result.require_intact("index/", "decisions/")
        self.collection = Collection.open(folder / "texts", FIXED_VIEW, workers).with_marks(
            np.load(folder / "marks.npy"), workers
        )
        self.bands = KeyIndex.open(folder / "bands.index")
        self.sources: list[str | None] = read_json(folder / "sources.json")
        self._entries = mapped_npy(folder / "entries.npy")
        self._simhashes: SimHashes | None = None

    @cached_property
    def survivors(self) -> ScopedRecords:
        """The kept training records, scoped by their place in `sources`."""
        entries = self._entries[self._entries["survives"]]
        return ScopedRecords(
            self.collection, entries["record"].astype(np.int64), entries["source_code"].astype(np.int64)
        )

    @cached_property
    def everything(self) -> ScopedRecords:
        """One record for each distinct text, removed or not, the kept ones first."""
        return ScopedRecords.unscoped(self.collection, self._entries["record"].astype(np.int64))

    @cached_property
    def decisions(self) -> pa.RecordBatch:
        """Every record's id, and whether it is kept."""
        folder = self.result.folder / "decisions"
        ids = spooled((chunk for part in table_parts(folder, ["id"]) for chunk in part[0].chunks), self._workers)
        return pa.record_batch({"id": ids, "kept": read_table(folder, ["kept"])[0].combine_chunks()})

    def simhashes(self, workers: Workers) -> SimHashes:
        """Return the SimHash tables. The first use builds them inside the result, so that they are deleted with it."""
        folder = self.result.folder / "index" / f"simhash-{simhash.VERSION}"
        if self._simhashes is None and not folder.exists():
            records = np.sort(self.everything.records)
            records = records[is_long_enough(self.collection, records, FIXED_SCHEME)]
            if os.access(folder.parent, os.W_OK):
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    draft = Path(scratch, folder.name)
                    draft.mkdir()
                    SimHashes.build(self.collection, records, workers, draft)
                    for path in files_under(draft):
                        flush(path)
                    with suppress(OSError):  # another lookup was quicker
                        draft.rename(folder)
            else:
                self._simhashes = SimHashes.build(self.collection, records, workers)
        self._simhashes = self._simhashes or SimHashes.open(folder)
        return self._simhashes
