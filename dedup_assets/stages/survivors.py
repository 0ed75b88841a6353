"""Who stays, by which rule and for how many records, and the links between survivors that no cluster joins."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.corpus import ExactGroups
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.kernels.jit import Numbers
from dedup_assets.rules.keep_rules import deciding_rules
from dedup_assets.rules.removals import RELATIONSHIPS, REMOVALS
from dedup_assets.rules.scope_links import prompt_links, scope_links
from dedup_assets.runtime.workers import slices
from dedup_assets.store.database import numbers
from dedup_assets.store.stage_files import Facts

_REMOVED_BY = [removal.name for removal in REMOVALS]
_RELATIONSHIPS = list(RELATIONSHIPS)
_NONE = -1


@stage("semantic_clusters", version=3)
def build(context: StageContext) -> Facts:
    """Link the leaders across scopes, then decide every record. The table is in the order of the records."""
    groups = context.read(ExactGroups)
    count = len(groups.rank)
    placed = _Placements(context.db.run("placed"), count)
    leaders = groups.distinct[placed.rows[groups.distinct] == _NONE]
    links = scope_links(context, leaders)
    context.db.save("scope_links", links)
    context.db.save("prompt_links", prompt_links(context, leaders))
    del leaders
    families = _family_leaders(context.db.run("family_ties"), count)

    copies = np.zeros(count, np.int32)
    best_rival = np.full(count, count, np.int32)
    for own in slices(count):
        kept = placed.kept_copies(groups.first_copy[own])
        gone = np.flatnonzero((kept != np.arange(own.start, own.stop)) & (kept != _NONE))
        np.add.at(copies, kept[gone], np.int32(1))
        np.minimum.at(best_rival, kept[gone], groups.rank[own][gone].astype(np.int32))
    winners = np.flatnonzero(copies)
    keep_rules = np.full(count, _NONE, np.int16)
    rule_names, keep_rules[winners] = deciding_rules(context, winners, groups.ranked[best_rival[winners]])
    survivors = []

    def decided(own: slice) -> pa.RecordBatch:
        """An exact copy shares the fate of its first copy: it has the same text, so the same score."""
        records = np.arange(own.start, own.stop)
        first = groups.first_copy[own]
        rows = placed.rows[first]
        removed_by = placed.removed_by[rows]
        relationships = placed.relationships[rows]
        scores = placed.scores[rows]
        leader = np.where(placed.leaders[rows] == _NONE, first, placed.leaders[rows])
        plain = np.flatnonzero((first != records) & (removed_by == _NONE))
        relationships[plain] = _RELATIONSHIPS.index("same_text")
        relationships[plain[groups.same_file(records[plain], first[plain])]] = _RELATIONSHIPS.index("same_file")
        scores[plain] = 1
        removed_by[(first != records) & (removed_by != _REMOVED_BY.index("earlier_snapshot"))] = _REMOVED_BY.index(
            "exact"
        )
        stays = removed_by == _NONE
        canonical = np.where(stays, leader, placed.kept_copies(first))
        survivors.append(int(stays.sum()))
        columns = {
            "record": records.astype(np.uint32),
            "leader": leader.astype(np.uint32),
            "removed_by": _named(removed_by, _REMOVED_BY),
            "relationship": _named(relationships, _RELATIONSHIPS),
            "similarity": pa.array(scores, mask=relationships == _NONE),
            "keep_rule": _named(keep_rules[own], rule_names),
            "family_leader": families[leader],
            "canonical": pa.array(canonical.astype(np.uint32), mask=canonical == _NONE),
            "copy_count": (copies[own].astype(np.int64) + 1) * stays,
        }
        return pa.record_batch(columns)

    context.db.save("survivors", map(decided, slices(count)))
    return {"survivors": sum(survivors), "duplicates": count - sum(survivors), "scope_links": len(links)}


class _Placements:
    """The distinct texts that lead no cluster. `rows` gives each record's row of the rest, whose last row is empty."""

    def __init__(self, table: pa.Table, count: int) -> None:
        def filled(column: pa.ChunkedArray, kind: type[np.generic]) -> np.ndarray:
            return np.append(column.fill_null(_NONE).to_numpy(), _NONE).astype(kind)

        self.rows = np.full(count, _NONE, np.int32)
        self.rows[numbers(table["record"])] = np.arange(len(table))
        self.leaders = filled(table["leader"], np.int64)
        self.removed_by = filled(pc.index_in(table["removed_by"], pa.array(_REMOVED_BY)), np.int8)
        self.relationships = filled(pc.index_in(table["relationship"], pa.array(_RELATIONSHIPS)), np.int8)
        self.scores = filled(table["similarity"], np.float64)

    def kept_copies(self, texts: Numbers) -> Numbers:
        """Return the record of this snapshot that stays for each text, if one does."""
        rows = self.rows[texts]
        return np.where(self.removed_by[rows] == _NONE, texts, self.leaders[rows])


def _named(codes: np.ndarray, names: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes == _NONE), pa.array(names, pa.string()))


def _family_leaders(ties: pa.Table, count: int) -> np.ndarray:
    """Follow the ties between leaders, which always point to an earlier rank, to their ends."""
    above = np.arange(count, dtype=np.uint32)
    records = numbers(ties["leader"])
    above[records] = numbers(ties["other"])
    while (above[above[records]] != above[records]).any():
        above[records] = above[above[records]]
    return above
