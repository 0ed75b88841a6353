"""Who stays, by which rule and for how many records, and the links between survivors that no cluster joins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.kernels.jit import Numbers
from dedup_assets.runtime.workers import slices
from dedup_assets.stages.keep_rules import deciding_rules
from dedup_assets.stages.scope_links import prompt_links, scope_links
from dedup_assets.store.stage_files import Facts

_REMOVED_BY = ["exact", "earlier_snapshot", "near", "containment", "semantic"]
_RELATIONSHIPS = ["same_text", "same_file", "near_copy", "contained", "paraphrase"]
_EXACT, _EARLIER, _SAME_TEXT, _SAME_FILE, _NONE = 0, 1, 0, 1, -1


def build(step: StageContext) -> Facts:
    """Link the leaders across scopes, then decide every record. The table is in the order of the records."""
    placed, count = _Placed.of(step), len(step.records)
    leaders = step.distinct[placed.rows[step.distinct] == _NONE]
    step.db.save("scope_links", links := scope_links(step, leaders))
    step.db.save("prompt_links", prompt_links(step, leaders))
    del leaders
    firsts, ranks, families = (
        step.column("exact_groups", "first_copy"),
        step.column("exact_groups", "rank"),
        _roots(step),
    )

    copies, best = np.zeros(count, np.int32), np.full(count, count, np.int32)
    for own in slices(count):
        kept = placed.kept_copies(firsts[own])
        gone = np.flatnonzero((kept != np.arange(own.start, own.stop)) & (kept != _NONE))
        np.add.at(copies, kept[gone], np.int32(1))
        np.minimum.at(best, kept[gone], ranks[own][gone].astype(np.int32))
    winners, rules = np.flatnonzero(copies), np.full(count, _NONE, np.int16)
    rule_names, rules[winners] = deciding_rules(step, winners, step.ranked[best[winners]])
    files, survivors = step.files, []

    def decided(own: slice) -> pa.RecordBatch:
        """An exact copy shares the fate of its first copy: it has the same text, so the same score."""
        records, first = np.arange(own.start, own.stop), firsts[own]
        rows = placed.rows[first]
        removed_by, relationships, scores = placed.removed_by[rows], placed.relationships[rows], placed.scores[rows]
        leader = np.where(placed.leaders[rows] == _NONE, first, placed.leaders[rows])
        plain = np.flatnonzero((first != records) & (removed_by == _NONE))
        relationships[plain] = np.where(files.same(records[plain], first[plain]), _SAME_FILE, _SAME_TEXT)
        scores[plain] = 1
        removed_by[(first != records) & (removed_by != _EARLIER)] = _EXACT
        stays = removed_by == _NONE
        canonical = np.where(stays, leader, placed.kept_copies(first))
        survivors.append(int(stays.sum()))
        columns = {
            "record": records.astype(np.uint32),
            "leader": leader.astype(np.uint32),
            "removed_by": _named(removed_by, _REMOVED_BY),
            "relationship": _named(relationships, _RELATIONSHIPS),
            "similarity": pa.array(scores, mask=relationships == _NONE),
            "keep_rule": _named(rules[own], rule_names),
            "family_leader": families[leader],
            "canonical": pa.array(canonical.astype(np.uint32), mask=canonical == _NONE),
            "copy_count": (copies[own].astype(np.int64) + 1) * stays,
        }
        return pa.record_batch(columns)

    step.db.save("survivors", map(decided, slices(count)))
    return {"survivors": sum(survivors), "duplicates": count - sum(survivors), "scope_links": len(links)}


@dataclass(frozen=True)
class _Placed:
    """The distinct texts that lead no cluster. `rows` gives each record's row of the rest, whose last row is empty."""

    rows: np.ndarray
    leaders: Numbers
    removed_by: np.ndarray
    relationships: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, step: StageContext) -> "_Placed":
        table, rows = step.db.run("placed"), np.full(len(step.records), _NONE, np.int32)
        rows[numbers(table["record"])] = np.arange(len(table))

        def filled(column: pa.ChunkedArray, kind: type[np.generic]) -> np.ndarray:
            return np.append(column.fill_null(_NONE).to_numpy(), _NONE).astype(kind)

        return cls(
            rows,
            filled(table["leader"], np.int64),
            filled(pc.index_in(table["removed_by"], pa.array(_REMOVED_BY)), np.int8),
            filled(pc.index_in(table["relationship"], pa.array(_RELATIONSHIPS)), np.int8),
            filled(table["similarity"], np.float64),
        )

    def kept_copies(self, texts: Numbers) -> Numbers:
        """Return the record of this snapshot that stays for each text, if one does."""
        rows = self.rows[texts]
        return np.where(self.removed_by[rows] == _NONE, texts, self.leaders[rows])


def _named(codes: np.ndarray, names: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes == _NONE), pa.array(names, pa.string()))


def _roots(step: StageContext) -> np.ndarray:
    """Follow the ties between leaders, which always point to an earlier rank, to their ends."""
    ties, above = step.db.run("family_ties"), np.arange(len(step.records), dtype=np.uint32)
    records = numbers(ties["leader"])
    above[records] = numbers(ties["other"])
    while (above[above[records]] != above[records]).any():
        above[records] = above[above[records]]
    return above
