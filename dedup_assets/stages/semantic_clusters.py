"""Records that say the same as a kept one in other words. A cosine proposes, and cheap evidence confirms."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedup_assets.corpus import ExactGroups, Inputs
from dedup_assets.corpus.vectors import PUBLISHED_VECTORS, embed_parts, revision_of
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.clustering import SHORTLIST
from dedup_assets.rules.paraphrases import ParaphraseJudge
from dedup_assets.rules.scopes import linking_scopes
from dedup_assets.runtime.memory import mapped_npy
from dedup_assets.semantic.vectors import Vectors
from dedup_assets.settings import Rules
from dedup_assets.store.database import numbers, table_of
from dedup_assets.store.files import fingerprint
from dedup_assets.store.records import ONLY_PART, write_parquet
from dedup_assets.store.stage_files import Facts

_REMEMBERED = 1024
_EVIDENCE = pa.schema(
    {"record": pa.uint32(), "revision": pa.string(), "vectors": pa.list_(pa.binary()), "chunks": pa.list_(pa.int32())}
)


class _Paraphrase(NamedTuple):
    record: int
    leader: int
    similarity: float
    removes: bool = False
    crosses_scopes: bool = False


_SCHEMA = pa.schema(
    zip(_Paraphrase._fields, [pa.uint32(), pa.uint32(), pa.float64(), pa.bool_(), pa.bool_()], strict=True)
)


@stage("embeddings", reads=lambda plan: plan.rule_tables("semantic"), version=2)
def build(context: StageContext) -> Facts:
    """Cluster in rank order within each scope, and link what is left across scopes."""
    pairs: list[_Paraphrase] = []
    evidence = []
    for group in context.read(Inputs).sources.grouped():
        if revision := revision_of(context.plan, group.rules):
            search = _Clustering(context, group.rules, revision)
            found = list(search.pairs(group.of(numbers(search.leaders["record"]))))
            pairs += found
            for record in sorted({each for pair in found if pair.removes for each in (pair.record, pair.leader)}):
                parts = search.vectors_of(record)
                evidence.append((record, revision, [part.tobytes() for part in parts], list(map(len, parts))))
    context.db.save("semantic_clusters", table_of(pairs, _SCHEMA))
    if evidence:  # published, so that the removals can be checked without the model
        write_parquet(context.folder / PUBLISHED_VECTORS / ONLY_PART, table_of(evidence, _EVIDENCE), ["vectors"])
    return context.db.row("semantic_clusters")


class _Clustering:
    """`leaders` has each leader's `members`, and says whether it `stands_alone`, with none of them kept."""

    def __init__(self, context: StageContext, rules: Rules, revision: str) -> None:
        self.leaders = context.db.run("lexical_leaders")
        self._context = context
        self._rules = rules
        self._vectors = mapped_npy(context.ancestors["embeddings"].folder / f"{fingerprint(revision)}.npy")
        self._judge = ParaphraseJudge(context, rules, revision, lru_cache(_REMEMBERED)(self.vectors_of))
        self._row_of = np.full(len(self._vectors), -1)
        self._row_of[numbers(self.leaders["record"])] = np.arange(len(self.leaders))

    def vectors_of(self, record: int) -> list[Vectors]:
        """The stored row is a mean, for searching. The chunks of each column or message are in the model's cache."""
        if self._rules.semantic.column:
            return [self._vectors[record : record + 1]]
        return embed_parts(self._context, self._rules, [record])[0]

    def pairs(self, records: Numbers) -> Iterator[_Paraphrase]:
        """Find the pairs. `records` are in rank order."""
        scopes = self._context.read(ExactGroups).scope
        joined = list(self._matches(records, scopes[records], lambda record, other: True))
        spared = Counter[int]()
        for pair in sorted(joined, key=lambda pair: pair.similarity):
            spared[pair.leader] += 1
            removals = self._removals(pair) if spared[pair.leader] >= self._rules.keep.copies else []
            yield from removals or [pair]
        rest = records[~np.isin(records, [pair.record for pair in joined])]
        if len(np.unique(scopes[rest])) > 1:
            linking = linking_scopes(self._context.read(Inputs).sources)[rest]
            for pair in self._matches(rest, linking, lambda record, other: scopes[record] != scopes[other]):
                yield pair._replace(crosses_scopes=True)

    def _removals(self, pair: _Paraphrase) -> list[_Paraphrase]:
        """A cluster goes whole or not at all: each of its members must pass against the new leader too."""
        row = self._row_of[pair.record]
        if not (self.leaders["stands_alone"][row].as_py() and self._judge.may_remove(pair.record, pair.leader)):
            return []
        removals = [pair._replace(removes=True)]
        for member in self.leaders["members"][row].as_py() or []:
            score = self._judge.score(member, pair.leader)
            if score < 0 or not self._judge.may_remove(member, pair.leader):
                return []
            removals.append(_Paraphrase(member, pair.leader, score, removes=True))
        return removals

    def _matches(self, records: Numbers, scopes: Numbers, allowed: Callable[[int, int], bool]) -> Iterator[_Paraphrase]:
        """Join each record to the closest earlier leader of its scope that passes, or let it lead."""
        from dedup_assets.semantic.neighbours import earlier_neighbours

        order = scopes.argsort(kind="stable")
        records = records[order]
        leads = np.ones(len(records), np.bool_)
        for found in earlier_neighbours(
            self._vectors, records, scopes[order], leads, self._judge.threshold, SHORTLIST, self._context.workers
        ):
            for start, end in pairwise([*np.flatnonzero(np.diff(found.rows, prepend=-1)), len(found.rows)]):
                row = found.rows[start]
                record = int(records[row])
                partners = found.partners[start:end]
                for other in records[partners[leads[partners]][:SHORTLIST]].tolist():
                    score = self._judge.score(record, other) if allowed(record, other) else -1
                    if score >= 0:
                        leads[row] = False
                        yield _Paraphrase(record, other, score)
                        break
