"""Records that say the same as a kept one in other words. A cosine proposes, and cheap evidence confirms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from dedup_assets.engine.context import StageContext, numbers, table_of
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.clustering import SHORTLIST
from dedup_assets.semantic.vectors import Vectors, unpacked
from dedup_assets.settings import Rules
from dedup_assets.stages.embeddings import stored_vectors
from dedup_assets.stages.meaning import Paraphrasing, cached_model, embed_parts, revision_of, threshold_of
from dedup_assets.stages.sources import matching_rule
from dedup_assets.store.records import ONLY_PART, write_parquet
from dedup_assets.store.stage_files import Facts

VECTORS = "vectors"

_REMEMBERED = 1024
_PAIR = pa.schema(
    {
        "record": pa.uint32(),
        "leader": pa.uint32(),
        "similarity": pa.float64(),
        "removes": pa.bool_(),
        "crosses_scopes": pa.bool_(),
    }
)
_EVIDENCE = pa.schema(
    {"record": pa.uint32(), "revision": pa.string(), "vectors": pa.list_(pa.binary()), "chunks": pa.list_(pa.int32())}
)


def build(step: StageContext) -> Facts:
    """Cluster in rank order within each scope, and link what is left across scopes."""
    pairs: list[tuple[int, int, float, bool, bool]] = []
    evidence = []
    for group in step.sources.grouped(matching_rule):
        if revision := revision_of(step.plan, group.rules):
            leaders = step.db.run("lexical_leaders")
            search = _Search(step, group.rules, revision, leaders)
            search.cluster(group.of(numbers(leaders["record"])))
            pairs += search.pairs
            for record in sorted({each for pair in search.pairs if pair[3] for each in pair[:2]}):
                parts = search.parts_of(record)
                evidence.append((record, revision, [part.tobytes() for part in parts], list(map(len, parts))))
    step.db.save("semantic_clusters", table_of(pairs, _PAIR))
    if evidence:  # published, so that the removals can be checked without the model
        write_parquet(step.folder / VECTORS / ONLY_PART, table_of(evidence, _EVIDENCE), ["vectors"])
    return step.db.row("semantic_clusters")


def published_vectors(table: pa.Table) -> Callable[[int], list[Vectors]]:
    """Read back the vectors that removals rest on. A record that has none matches nothing."""
    rows = {row["record"]: list(map(unpacked, row["vectors"], row["chunks"])) for row in table.to_pylist()}
    return lambda record: rows.get(record, [])


@dataclass
class _Search:
    """`leaders` has each leader's `members`, and says whether it `stands_alone`, with none of them kept."""

    step: StageContext
    rules: Rules
    revision: str
    leaders: pa.Table
    pairs: list[tuple[int, int, float, bool, bool]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._vectors = stored_vectors(self.step, self.revision)
        self._test = Paraphrasing(self.step, self.rules, self.revision, lru_cache(_REMEMBERED)(self.parts_of))
        self._row_of = np.full(len(self.step.records), -1)
        self._row_of[numbers(self.leaders["record"])] = np.arange(len(self.leaders))
        self._read = self.step.reader(self.rules)

    def parts_of(self, record: int) -> list[Vectors]:
        """The stored row is a mean, for searching. The chunks of each column or message are in the model's cache."""
        if self.rules.semantic.column:
            return [self._vectors[record : record + 1]]
        model = cached_model(self.step, self.rules, self.step.plan.output.vectors)
        return embed_parts(self.step, model, np.array([record]), [self._read(record).text])[0]

    def cluster(self, records: Numbers) -> None:
        """Find the pairs. `records` are in rank order."""
        step, scopes = self.step, self.step.column("exact_groups", "scope")
        joined = list(self._matches(records, scopes[records], lambda record, other: True))
        spared: dict[int, int] = {}
        for record, leader, score in sorted(joined, key=lambda pair: pair[2]):
            spared[leader] = spared.get(leader, 0) + 1
            moving = self._moving(record, leader, score) if spared[leader] >= self.rules.keep.copies else []
            self.pairs += [(each, leader, own, True, False) for each, own in moving] or [
                (record, leader, score, False, False)
            ]
        rest = records[~np.isin(records, [record for record, _, _ in joined])]
        if len(np.unique(scopes[rest])) > 1:
            apart = step.sources.where(lambda own: own.scope.cross_source == "off") * (step.sources.codes + 1)
            crossing = self._matches(rest, apart[rest], lambda record, other: scopes[record] != scopes[other])
            self.pairs += [(*pair, False, True) for pair in crossing]

    def _moving(self, record: int, leader: int, score: float) -> list[tuple[int, float]]:
        """A cluster goes whole or not at all: each of its members must pass against the new leader too."""
        row, test = self._row_of[record], self._test
        if not (self.leaders["stands_alone"][row].as_py() and test.may_remove(record, leader)):
            return []
        members = [(each, test.score(each, leader)) for each in self.leaders["members"][row].as_py() or []]
        return [(record, score), *members] * all(own >= 0 and test.may_remove(each, leader) for each, own in members)

    def _matches(
        self, records: Numbers, scopes: Numbers, allowed: Callable[[int, int], bool]
    ) -> Iterator[tuple[int, int, float]]:
        """Join each record to the closest earlier leader of its scope that passes, or let it lead."""
        from dedup_assets.semantic.neighbours import earlier_neighbours

        order, threshold = scopes.argsort(kind="stable"), threshold_of(self.rules, self.revision)
        records, leads = records[order], np.ones(len(records), np.bool_)
        for found in earlier_neighbours(
            self._vectors, records, scopes[order], leads, threshold, SHORTLIST, self.step.workers
        ):
            for start, end in pairwise([*np.flatnonzero(np.diff(found.rows, prepend=-1)), len(found.rows)]):
                row, partners = found.rows[start], found.partners[start:end]
                record = int(records[row])
                for other in records[partners[leads[partners]][:SHORTLIST]].tolist():
                    if allowed(record, other) and (score := self._test.score(record, other)) >= 0:
                        leads[row] = False
                        yield record, other, score
                        break
