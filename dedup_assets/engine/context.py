"""What a stage or a check is handed: the job, a connection, workers, and the stages before it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dedup_assets.corpus.stored_index import StoredIndex
from dedup_assets.engine.plan import Plan
from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.matching.bands import Scheme
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.clustering import Conditions
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.index import KeyIndex
from dedup_assets.matching.minhash import index_bands
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.second_tests import SecondTests
from dedup_assets.runtime.memory import Scalar, mapped_npy
from dedup_assets.runtime.workers import Workers
from dedup_assets.settings import Rules, Settings
from dedup_assets.stages.origins import Files
from dedup_assets.stages.sources import Sources, marks_evaluation
from dedup_assets.store.database import Database
from dedup_assets.store.records import Records
from dedup_assets.store.stage_files import StageOutput
from dedup_assets.store.text_cache import TextCache
from dedup_assets.text.spans import locate
from dedup_assets.text.strings import spooled
from dedup_assets.text.view import View

Value = TypeVar("Value")

_REMEMBERED_READINGS = 256


def numbers(column: pa.ChunkedArray) -> Numbers:
    """Return an integer column as the writable 64-bit array that kernels take."""
    return np.array(column, np.int64)


def as_rows(table: pa.Table) -> Numbers:
    """Return a table of integers as a matrix whose columns are quick to search."""
    return np.stack([numbers(column) for column in table.columns]).T


def table_of(rows: Sequence[Sequence[object]], schema: pa.Schema) -> pa.Table:
    """Return rows of Python values as a table."""
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=schema) if rows else schema.empty_table()


def index_name(view: View, scheme: Scheme) -> str:
    """Name the file of a band index."""
    return f"{view.name}-{scheme.name}.index"


class _Reader:
    """Remembers the latest readings. A copy in another process starts without them."""

    def __init__(self, texts: TextCache, fold_case: bool) -> None:
        self._given = texts, fold_case
        self._read = lru_cache(_REMEMBERED_READINGS)(lambda record: ComparedText(texts[record], fold_case))

    def __call__(self, record: int) -> ComparedText:
        return self._read(record)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reader, self._given


@dataclass(frozen=True)
class StageContext:
    """`before` holds only the declared ancestors, so that a stage cannot depend on what its fingerprint leaves out."""

    plan: Plan
    fingerprints: Mapping[str, str]
    before: Mapping[str, StageOutput]
    folder: Path
    db: Database
    workers: Workers
    memo: dict[Hashable, Any]

    @property
    def settings(self) -> Settings:
        """The job's settings."""
        return self.plan.settings

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Make a value once for the whole run."""
        if key not in self.memo:
            self.memo[key] = make()
        value: Value = self.memo[key]
        return value

    def column(self, table: str, name: str) -> Numbers:
        """Return an integer column of an earlier stage's table."""
        return self._stored(table, name, np.int64)

    def flags(self, name: str) -> Flags:
        """Return `is_empty`, `is_evaluation` or `is_protected` of every record."""
        return self._stored("exact_groups", name, np.bool_)

    def _stored(self, table: str, name: str, kind: type[Scalar]) -> NDArray[Scalar]:
        return self.once(
            (table, name),
            lambda: self.workers.joined((part[0].to_numpy() for part in self.db.stream(table, name)), kind),
        )

    @property
    def ids(self) -> pa.Array:
        """Every record's id."""

        def read() -> pa.Array:
            return spooled((part[0].chunk(0) for part in self.db.stream("snapshot_inputs", "id")), self.workers)

        return self.once("ids", read)

    @property
    def files(self) -> Files:
        """Tells which records come from files with the same bytes."""
        return self.once("files", lambda: Files.of(self.db.read("file_hashes"), len(self.records)))

    @property
    def records(self) -> Records:
        """The stored input rows."""
        inputs = self.before["snapshot_inputs"]
        return self.once("records", lambda: Records.open(inputs.folder, inputs.facts))

    @property
    def sources(self) -> Sources:
        """Each record's source, and its rules."""
        names = self.once("sources", lambda: self.db.read("sources", "source")["source"].to_pylist())
        return Sources(names, self.column("snapshot_inputs", "source_code"), self.settings)

    @property
    def eval_splits(self) -> list[str]:
        """The values of the split column that mark evaluation records."""
        return [
            each for each in self.before["snapshot_inputs"].facts["splits"] if marks_evaluation(each, self.settings)
        ]

    @property
    def ranked(self) -> Numbers:
        """All records, in rank order."""

        def invert() -> Numbers:
            records = np.empty(len(self.records), np.int64)
            records[self.column("exact_groups", "rank")] = np.arange(len(records), dtype=np.uint32)
            return self.workers.spill_if_large(records)

        return self.once("ranked", invert)

    def in_rank_order(self, chosen: Flags) -> Numbers:
        """Return the flagged records."""
        return self.workers.spill_if_large(self.ranked[chosen[self.ranked]])

    def flagged(self, records: Numbers | pa.ChunkedArray) -> Flags:
        """Flag some records among all."""
        flags = np.zeros(len(self.records), np.bool_)
        flags[np.asarray(records)] = True
        return flags

    @property
    def first_copies(self) -> Flags:
        """Flags the records that stand for their exact copies, or have none."""
        firsts = self.column("exact_groups", "first_copy")
        return self.once("first copies", lambda: np.asarray(firsts == np.arange(len(firsts), dtype=np.uint32)))

    @property
    def distinct(self) -> Numbers:
        """The training records with text that exact matching left, in rank order."""
        return self.once(
            "distinct",
            lambda: self.in_rank_order(self.first_copies & ~self.flags("is_empty") & ~self.flags("is_evaluation")),
        )

    @property
    def kept(self) -> Flags:
        """Flags the records of the output."""
        return self.flagged(self.db.read("decontaminated_set", "record")[0])

    @property
    def remaining(self) -> Numbers:
        """Those of `distinct` that no earlier snapshot has taken."""
        taken = self.db.run("removed_by_history")["record"]
        return self.distinct[~self.flagged(taken)[self.distinct]] if len(taken) else self.distinct

    def collection(self, view: View) -> Collection:
        """Return the records in a view, without their boilerplate marks."""
        return self.once(
            view, lambda: Collection.open(self.before["normalized_text"].folder / view.name, view, self.workers)
        )

    def marks(self, view: View) -> Numbers:
        """Return rows of record, start and end."""
        return as_rows(self.db.run("marks_in_view", view_name=view.name))

    def marked(self, view: View) -> Collection:
        """Return the records in a view, with their boilerplate marks."""
        return self.once(("marked", view), lambda: self.collection(view).with_marks(self.marks(view), self.workers))

    def characters_of(self, view: View, spans: Numbers) -> Numbers:
        """Turn rows of record, first unit and end unit into rows of first and end character of the original text."""
        records, order, found = self.records, spans[:, 0].argsort(kind="stable"), np.empty((len(spans), 2), np.int64)
        cuts = spans[order, 0].searchsorted(records.firsts)

        def fill(number: int) -> None:
            rows = order[cuts[number] : cuts[number + 1]]
            found[rows] = locate(
                records.texts(records.shards[number]), view, spans[rows] - [records.firsts[number], 0, 0]
            )

        self.workers.run(fill, np.flatnonzero(np.diff(cuts)).tolist())
        return found

    def party(self, view: View, records: Numbers, scope: str = "scope") -> ScopedRecords:
        """Enter records in a search, each in its scope."""
        scopes = self.column("exact_groups", scope)[records]
        return ScopedRecords(
            self.marked(view), self.workers.spill_if_large(records), self.workers.spill_if_large(scopes)
        )

    def band_index(self, view: View, scheme: Scheme) -> KeyIndex:
        """Return a band index that an earlier stage stored, or else sign the records now."""
        for stage in self.before.values():
            if (path := stage.folder / index_name(view, scheme)).exists():
                return KeyIndex.open(path)
        return self.once(
            (view, scheme), lambda: index_bands(self.collection(view), self.distinct, scheme, self.workers)
        )

    @property
    def days(self) -> Scores:
        """Each record's day, and the first and last of its exact copies. Only rules with a time gap have them."""
        return self.once("days", lambda: np.asarray(np.load(self.before["exact_groups"].folder / "days.npy")))

    @property
    def standings(self) -> Numbers:
        """For each keep rule of a record, in columns: its place by the rules up to that one, the best lowest."""
        return self.once("standings", lambda: mapped_npy(self.before["exact_groups"].folder / "standings.npy"))

    def reader(self, rules: Rules, of: Records | None = None) -> Callable[[int], ComparedText]:
        """Return a function that reads a record, of this snapshot or of another, for the second tests."""
        records = of or self.records
        texts = self.once(
            ("texts", records.folder), lambda: TextCache(records, self.plan.output.work(self.plan.snapshot))
        )
        return _Reader(texts, rules.normalize.case == "fold")

    def second_tests(self, rules: Rules) -> SecondTests:
        """Return what a pair must pass besides the exact test."""
        return SecondTests(rules, self.records.structured)

    def conditions(self, rules: Rules) -> Conditions:
        """Return those tests and the time gap, as clustering takes them."""
        tests, read, gap = self.second_tests(rules), self.reader(rules), rules.scope.max_time_gap
        pair_filter = (lambda record, leader: tests.passes(read(record), read(leader))) if tests.any else None
        return Conditions(pair_filter, None if gap is None else self.days, gap or 0)

    def earlier(self, snapshot: str) -> StoredIndex:
        """Open another snapshot for searching."""
        return StoredIndex(self.plan.others[snapshot], self.workers)
