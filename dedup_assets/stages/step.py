"""What a stage or a check is handed: the job, a connection, workers, and the stages before it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from dedup_assets.comparing.reading import Reading
from dedup_assets.comparing.second_tests import SecondTests
from dedup_assets.history.index import StoredIndex
from dedup_assets.job import Job
from dedup_assets.kernels.jit import Numbers, Scores
from dedup_assets.matching.bands import Scheme
from dedup_assets.matching.buckets import Party
from dedup_assets.matching.clustering import Conditions
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.index import KeyIndex
from dedup_assets.matching.minhash import index_bands
from dedup_assets.matching.spans import locate
from dedup_assets.matching.text import View
from dedup_assets.settings import Rules, Settings
from dedup_assets.stages.sources import Sources, marks_evaluation
from dedup_assets.store.database import Database
from dedup_assets.store.records import Records
from dedup_assets.store.stage_files import Built
from dedup_assets.store.text_cache import TextCache
from dedup_assets.workers import Workers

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


@dataclass(frozen=True)
class Step:
    """`before` holds only the declared ancestors, so that a stage cannot depend on what its fingerprint leaves out."""

    job: Job
    fingerprints: Mapping[str, str]
    before: Mapping[str, Built]
    folder: Path
    db: Database
    workers: Workers
    memo: dict[Hashable, Any]

    @property
    def settings(self) -> Settings:
        """The job's settings."""
        return self.job.settings

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Make a value once for the whole run."""
        if key not in self.memo:
            self.memo[key] = make()
        value: Value = self.memo[key]
        return value

    def column(self, table: str, name: str) -> Numbers:
        """Return an integer column of an earlier stage's table."""
        return self.once((table, name), lambda: numbers(self.db.read(table, name)[name]))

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
    def distinct(self) -> Numbers:
        """The training records that exact matching left, in rank order."""
        return self.once("distinct", lambda: numbers(self.db.run("distinct_texts")["record"]))

    def collection(self, view: View) -> Collection:
        """Return the records in a view, without their boilerplate marks."""
        return self.once(view, lambda: Collection.open(self.before["normalized_text"].folder / view.name, view))

    def marks(self, view: View) -> Numbers:
        """Return rows of record, start and end."""
        return as_rows(self.db.run("marks_in_view", view_name=view.name))

    def marked(self, view: View) -> Collection:
        """Return the records in a view, with their boilerplate marks."""
        return self.once(("marked", view), lambda: self.collection(view).with_marks(self.marks(view)))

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

    def party(self, view: View, records: Numbers, scope: str = "scope") -> Party:
        """Enter records in a search, each in its scope."""
        return Party(self.marked(view), records, self.column("exact_groups", scope)[records])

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
        return self.once("standings", lambda: np.asarray(np.load(self.before["exact_groups"].folder / "standings.npy")))

    def reader(self, rules: Rules, of: Records | None = None) -> Callable[[int], Reading]:
        """Return a function that reads a record, of this snapshot or of another, for the second tests."""
        records = of or self.records
        texts = self.once(
            ("texts", records.folder), lambda: TextCache(records, self.job.output.work(self.job.snapshot))
        )
        return lru_cache(_REMEMBERED_READINGS)(lambda record: Reading(texts[record], rules.normalize.case == "fold"))

    def second_tests(self, rules: Rules) -> SecondTests:
        """Return what a pair must pass besides the exact test."""
        return SecondTests(rules, self.records.structured)

    def conditions(self, rules: Rules) -> Conditions:
        """Return those tests and the time gap, as clustering takes them."""
        tests, read, gap = self.second_tests(rules), self.reader(rules), rules.scope.max_time_gap
        referee = (lambda record, leader: tests.passes(read(record), read(leader))) if tests.any else None
        return Conditions(referee, None if gap is None else self.days, gap or 0)

    def earlier(self, snapshot: str) -> StoredIndex:
        """Open another snapshot for searching."""
        return StoredIndex(self.job.others[snapshot])
