"""What a result's tables say, read a file at a time, with ids turned into record numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.stages.outputs import ADDED_COLUMNS
from dedup_assets.stages.run_report import REMOVED_KEYS
from dedup_assets.store.records import open_parquet, part_files, reading
from dedup_assets.text.strings import StringTable, hashes_of, strings_of

FATES = [*REMOVED_KEYS, None]
_CODED = ["source", "file", "canonical_snapshot", "removed_by", "relationship"]
_REQUIRED = ["id", "file", "cluster_id", "family_id", "is_canonical", "kept"]
_READ = list({*_CODED, *_REQUIRED, "canonical_id", "similarity", "copy_count"})


class Tally(NamedTuple):
    """Counts over rows of decisions. `kept_digest` sums a hash of each kept row's cluster and copy count."""

    misplaced: int
    repeated_ids: int
    undecided: int
    incomplete: int
    decided_kept: int
    kept_digest: int


@dataclass(frozen=True)
class Claims:
    """Decisions are written in the order of the records, so each is taken for that of the record in its place.

    `removed` has `record`, `canonical` (or -1), `earlier_snapshot`, `earlier_id`, `relationship`, `similarity` and
    `is_leak`. `fates` counts the records by source and by place in FATES.
    """

    kept: Flags
    copy_counts: Numbers
    removed: pa.Table
    fates: Numbers
    similarities: tuple[float, float]
    tally: Tally

    @classmethod
    def read(cls, step: StageContext, folder: Path) -> "Claims":
        """Read `decisions/`."""
        reader, paths = _Reader(step), part_files(folder / "decisions")
        firsts = np.cumsum([0, *map(_row_count, paths)]).tolist()
        parts = list(step.workers.map(lambda task: reader.read(*task), list(zip(paths, firsts, strict=False))))
        tallies, removed, fates, extremes = zip(*parts, strict=True)
        tally = Tally(*map(sum, zip(*tallies, strict=True)))
        return cls(
            reader.kept,
            reader.copy_counts,
            pa.concat_tables(removed),
            np.sum(fates, axis=0).reshape(-1, len(FATES)),
            (min(low for low, _ in extremes), max(high for _, high in extremes)),
            tally._replace(
                misplaced=tally.misplaced + abs(firsts[-1] - len(step.records)),
                repeated_ids=tally.repeated_ids + len(reader.by_id.repeats),
                kept_digest=tally.kept_digest % 2**64,
            ),
        )


def delivered(step: StageContext, folder: Path) -> tuple[int, int]:
    """Return the number of rows in `kept/`, and their digest."""

    def read(path: Path) -> tuple[int, int]:
        with reading(str(path)), open_parquet(path) as file:
            table = file.read(ADDED_COLUMNS.names, use_threads=False)
        return len(table), _digest(table, slice(None))

    counts, digests = zip(*step.workers.map(read, part_files(folder / "kept")), strict=True)
    return sum(counts), sum(digests) % 2**64


class _Reader:
    def __init__(self, step: StageContext) -> None:
        self._ids, self._sources, self._snapshot = step.ids, step.sources, step.plan.snapshot
        self._names = pa.array([name or "" for name in step.sources.names], pa.string())
        self.by_id = StringTable(strings_of(step.ids), step.workers)
        self.kept = np.zeros(len(step.records), np.bool_)
        self.copy_counts = step.workers.zeros(len(step.records), np.int64)

    def read(self, path: Path, first: int) -> tuple[Tally, pa.Table, Numbers, tuple[float, float]]:
        with reading(str(path)), open_parquet(path, coded=_CODED) as file:
            table = file.read(_READ, use_threads=False)[: max(len(self.kept) - first, 0)].combine_chunks()
        own, kept = slice(first, first + len(table)), _flags(table["kept"])
        self.kept[own], self.copy_counts[own] = kept, numbers(table["copy_count"].fill_null(-1))
        ids, stored, codes = _plain(table["id"]), self._ids[own], self._sources.codes[own]
        same_id, removed = _flags(pc.equal(ids, stored)), _flags(table["removed_by"].is_valid())
        in_place = same_id & (places_among(table["source"], self._names) == codes)
        fates = places_among(table["removed_by"], list(REMOVED_KEYS)) % len(FATES)
        similarity = pc.min_max(table["similarity"]).as_py()
        tally = Tally(
            misplaced=int((~in_place).sum()),
            repeated_ids=int((self.by_id.find(strings_of(ids.filter(~same_id))) >= 0).sum())
            if not same_id.all()
            else 0,
            undecided=int((kept == removed).sum()) + table["kept"].null_count,
            incomplete=sum(table[name].null_count for name in _REQUIRED),
            decided_kept=int(kept.sum()),
            kept_digest=_digest(table, kept),
        )
        counts = np.bincount(codes * len(FATES) + fates, minlength=len(self._names) * len(FATES))
        extremes = tuple(1.0 if each is None else each for each in (similarity["min"], similarity["max"]))
        return tally, self._removals(table, np.flatnonzero(~kept), first, fates), counts, extremes  # type: ignore[return-value]

    def _removals(self, table: pa.Table, rows: Numbers, first: int, fates: Numbers) -> pa.Table:
        own = table.select(["canonical_id", "canonical_snapshot", "relationship", "similarity"]).take(rows)
        named, snapshots = _plain(own["canonical_id"]), own["canonical_snapshot"].combine_chunks()
        here = places_among(own["canonical_snapshot"], [self._snapshot], self._snapshot) == 0
        columns = {
            "record": (first + rows).astype(np.uint32),
            "canonical": np.where(here, self.by_id.find(strings_of(named)), -1).astype(np.int32),
            "earlier_snapshot": pc.if_else(here, None, snapshots),
            "earlier_id": pa.nulls(len(rows), pa.large_string()) if here.all() else pc.if_else(here, None, named),
            "relationship": own["relationship"],
            "similarity": own["similarity"].fill_null(-1),
            "is_leak": fates[rows] == FATES.index("decontam"),
        }
        return pa.table(columns)


def _row_count(path: Path) -> int:
    with reading(str(path)), open_parquet(path) as file:
        return int(file.metadata.num_rows)


def _plain(column: pa.ChunkedArray) -> pa.Array:
    column = column.cast(pa.large_string())
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _flags(column: pa.Array | pa.ChunkedArray) -> Flags:
    return np.asarray(column.fill_null(False))


def places_among(column: pa.ChunkedArray, names: Sequence[str] | pa.Array, for_null: str = "") -> Numbers:
    """Return the place of each value of a dictionary among some names, or -1."""
    coded = column.combine_chunks()
    values = pa.concat_arrays([coded.dictionary.cast(pa.string()), pa.array([for_null])])
    places = numbers(pc.index_in(values, pa.array(names, pa.string())).fill_null(-1))
    found: Numbers = places[coded.indices.fill_null(-1).to_numpy()]
    return found


def _digest(table: pa.Table, rows: Flags | slice) -> int:
    counts = numbers(table["copy_count"].fill_null(-1)).view(np.uint64)
    return int((hashes_of(strings_of(_plain(table["cluster_id"]))) * (2 * counts + 1))[rows].sum())
