"""New arrivals against everything stored: found through an index, then verified."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.corpus.stored_index import FIXED_SCHEME, FIXED_VIEW, StoredIndex
from dedup_assets.errors import DedupError
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.clustering import Conditions, Matches, near_copies
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.copies import exact_copies
from dedup_assets.matching.minhash import index_bands, is_long_enough
from dedup_assets.matching.simhash import SimHashes
from dedup_assets.readers.columns import Wanted, find_roles
from dedup_assets.readers.frames import to_table
from dedup_assets.runtime.workers import Workers
from dedup_assets.settings import Columns, Settings
from dedup_assets.store.output import Output
from dedup_assets.store.published import Published
from dedup_assets.store.records import reading
from dedup_assets.store.texts import as_text, record_texts

Method = Literal["minhash", "simhash"]

_MATCH = pa.schema(
    {
        "row": pa.int64(),
        "id": pa.large_string(),
        "other_id": pa.large_string(),
        "other_snapshot": pa.large_string(),
        "similarity": pa.float64(),
        "relationship": pa.large_string(),
        "other_kept": pa.bool_(),
    }
)
_FEW_RECORDS = 64  # threads would cost more than they save


class Lookup:
    """Searches an output folder.

    Keep one open: it follows new and forgotten snapshots by itself, and never waits for a run.
    """

    def __init__(self, out: str | os.PathLike[str]) -> None:
        self._output = Output(Path(out).absolute()).require()
        self._open: dict[Path, StoredIndex] = {}
        self._workers = Settings().resources.workers()

    @property
    def columns(self) -> Wanted:
        """The columns to read: those that the latest snapshot used, or else the usual names."""
        stated = [index.result.manifest.settings["columns"] for index in self._indexes()]
        return Wanted(Columns(source="", split=""), likely=Columns(**stated[-1]) if stated else Columns())

    def find(self, records: Any, method: Method = "minhash", threshold: float | None = None) -> pl.DataFrame:
        """Return each record's most similar stored record in every snapshot that has a copy of it.

        Args:
            records: A text, a list of texts, or a polars, pandas or Arrow frame. Without an id column, ids are row
            numbers.
            method: How near copies are found. Exact copies are found by either.
            threshold: The least Jaccard similarity on word 5-grams. By default, each snapshot's own.
        """
        if isinstance(records, str | list | tuple):
            table = pa.table({"text": pa.array([records] if isinstance(records, str) else records, pa.large_string())})
        else:
            table = to_table(records)
        roles = find_roles(table.column_names, self.columns, "The frame")
        with reading("the frame"):
            ids = as_text(table[roles.id] if roles.id else pa.chunked_array([np.arange(len(table))]))
            return self.find_texts(ids.combine_chunks(), record_texts(table, roles.text), method, threshold)

    def find_texts(self, ids: pa.Array, texts: pa.Array, method: Method, threshold: float | None) -> pl.DataFrame:
        """Do `find` for ids and texts that have been read already."""
        if method not in ("minhash", "simhash") or not (threshold is None or 0 < threshold <= 1):
            raise DedupError("A lookup's method is minhash or simhash, and its threshold is above 0 and at most 1.")
        workers = self._workers if len(texts) > _FEW_RECORDS else Workers(1, self._workers.memory)
        arrivals = Collection.of_texts(texts, FIXED_VIEW, None, workers)
        parts = [_MATCH.empty_table()]
        for index, relationship, found in self._search(arrivals, method, threshold, workers):
            count, others = len(found.records), index.decisions.take(found.partners)
            columns = [
                found.records,
                ids.take(found.records),
                others["id"],
                [index.name] * count,
                found.similarities,
                [relationship] * count,
                others["kept"],
            ]
            parts.append(pa.table(columns, schema=_MATCH))
        return pl.DataFrame(pa.concat_tables(parts).sort_by("row").drop_columns("row"))

    def _search(
        self, arrivals: Collection, method: Method, threshold: float | None, workers: Workers
    ) -> Iterator[tuple[StoredIndex, str, Matches]]:
        party = ScopedRecords.unscoped(arrivals, np.arange(len(arrivals)))
        long = party.where(is_long_enough(arrivals, party.records, FIXED_SCHEME))
        hashes = SimHashes.build(arrivals, long.records, workers) if method == "simhash" else None
        keys = hashes.tables if hashes else index_bands(arrivals, long.records, FIXED_SCHEME, workers)
        for index in self._indexes():
            same = exact_copies(party, index.everything, workers)
            yield index, "same_text", same
            rest, test = (
                long.where(~np.isin(long.records, same.records)),
                Test(FIXED_SCHEME.width, float(threshold or _threshold(index)), 0),
            )
            if hashes:
                theirs = index.simhashes(self._workers)
                found = near_copies(
                    rest,
                    keys,
                    index.everything,
                    theirs.tables,
                    test,
                    workers,
                    Conditions(simhashes=(hashes.hashes, theirs.hashes)),
                )
            else:
                found = near_copies(rest, keys, index.everything, index.bands, test, workers)
            yield index, "near_copy", found

    def _indexes(self) -> Sequence[StoredIndex]:
        while True:
            folders = self._folders()
            try:
                self._open = {
                    folder: self._open.get(folder) or self._opened(folder, self._workers) for folder in folders
                }
                return list(self._open.values())
            except (DedupError, OSError):
                if folders == self._folders():
                    raise  # otherwise a run replaced the result while it was being opened

    def _folders(self) -> list[Path]:
        return [self._output.link(name).resolve() for name in self._output.snapshots()]

    @staticmethod
    def _opened(folder: Path, workers: Workers) -> StoredIndex:
        index = StoredIndex(Published.open(folder), workers)
        _ = index.decisions  # read now, while the files are sure to be there
        return index


def _threshold(index: StoredIndex) -> float:
    """A threshold that was chosen for other shingles says nothing about these."""
    near, usual = index.result.manifest.settings["near"], Settings().near
    return float(near["threshold"]) if near["shingle"] == usual.shingle else usual.threshold
