"""Train, validation and test sets that no cluster, link, entity or near copy spans. Made on request."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import xxhash

from dedup_assets.corpus import Inputs
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.errors import ImpossibleSplitError
from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.rules.split_groups import (
    SIDES,
    TEST,
    TRAIN,
    VALIDATION,
    CopySearch,
    entities,
    entity_ties,
    given_sides,
    known_days,
)
from dedup_assets.runtime.workers import slices
from dedup_assets.store.database import as_rows, numbers
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema({"record": pa.uint32(), "split": pa.string(), "group_leader": pa.uint32(), "moved": pa.bool_()})
_TOLERANCE = 0.1  # of the wanted number of records


@stage("decontaminated_set", reads=lambda plan: plan.settings.split.model_dump(mode="json"))
def build(context: StageContext) -> Facts:
    """Group the records, and give whole groups to the sides. Shares count the kept records."""
    wanted = context.settings.split
    if not wanted.asked:
        context.db.save("splits", _SCHEMA.empty_table())
        return {}
    inputs = context.read(Inputs)
    groups = _groups(context)
    by_id = numbers(context.db.read("snapshot_inputs", "id_rank")[0]).argsort()
    leaders = by_id[np.unique(groups[by_id], return_index=True)[1]]
    kept = inputs.flagged(context.db.read("decontaminated_set", "record")[0])
    sizes = np.bincount(groups, kept).astype(np.int64)
    given = given_sides(context)
    sides = np.zeros(len(leaders), np.int64)
    np.maximum.at(sides, groups, given)

    timed = bool(wanted.after or wanted.by_time)
    days = known_days(context) if timed else np.zeros(len(groups))
    if wanted.by_time and not wanted.after and len(np.unique(days[kept & np.isfinite(days)])) < 2:
        raise ImpossibleSplitError("A split by time needs records of different times. Check columns.time.")
    latest = np.full(len(leaders), -np.inf)
    np.maximum.at(latest, groups, days)
    ids = (each for rows in slices(len(leaders)) for each in inputs.ids.take(leaders[rows]).to_pylist())
    draws = np.fromiter((xxhash.xxh3_64_intdigest(each.encode(), wanted.seed) for each in ids), np.uint64)
    order = np.lexsort([draws, -latest])
    splitter = _Splitter(context, groups, sizes, sides)
    if wanted.after:
        splitter.hold_out(order[latest[order] >= wanted.first_day])
    else:
        splitter.fill(order, TEST, wanted.test)
        splitter.fill(order, VALIDATION, wanted.validation)

    side = sides[groups]
    since = wanted.first_day if wanted.after else latest[(sides != TRAIN) & np.isfinite(latest)].min(initial=np.inf)
    moved = (side != TRAIN) & (given == TRAIN) & (days < since) & timed
    columns = [np.arange(len(groups)), pa.array(SIDES).take(side), leaders[groups], moved]
    context.db.save("splits", pa.table(columns, schema=_SCHEMA))
    counts = dict(zip(SIDES, np.bincount(side[kept], minlength=len(SIDES)).tolist(), strict=True))
    return counts | {
        "groups": int(np.count_nonzero(sizes)),
        "largest_group": int(sizes.max()),
        "moved": int((moved & kept).sum()),
        "without_time": int((np.isinf(days) & kept).sum()),
    }


def _groups(context: StageContext) -> Numbers:
    """Clusters and links name only a record's best partner, so near copies are searched for until none is apart."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    groups = np.arange(len(context.read(Inputs).records))
    copies = CopySearch(context)
    ties = np.concatenate([as_rows(context.db.run("split_ties", snapshot=context.plan.snapshot)), entity_ties(context)])
    while True:
        graph = coo_array((np.ones(len(ties), np.bool_), tuple(groups[ties].T)), (groups.max() + 1,) * 2)
        groups = connected_components(graph, directed=False)[1].astype(np.int64)[groups]
        ties = copies.across(groups)
        if not len(ties):
            return groups


@dataclass(frozen=True)
class _Splitter:
    """Moves groups out of training, by changing `sides`."""

    context: StageContext
    groups: Numbers
    sizes: Numbers
    sides: Numbers

    def hold_out(self, late: Numbers) -> None:
        """Take every group with a record from the date on. Validation gets its share of the earlier ones among them."""
        wanted = self.context.settings.split
        sizes, sides = self.sizes, self.sides
        if not sizes[late].any():
            raise ImpossibleSplitError(
                f"No kept record is from {wanted.after} or later, so the test set would be empty."
            )
        late = late[sides[late] == TRAIN]
        part = wanted.validation / (wanted.validation + (wanted.test or wanted.validation or 1))
        sides[late] = np.where(sizes[late].cumsum() - sizes[late] < (1 - part) * sizes[late].sum(), TEST, VALIDATION)
        if not sizes[sides == TRAIN].any():
            what = f"Every group has a record from {wanted.after} on, so none is left for training"
            raise self._impossible(what, sides != TRAIN)

    def fill(self, order: Numbers, side: int, share: float) -> None:
        """Take groups in order while they fit. If that falls short, try the largest first."""
        if not share:
            return
        sizes, sides = self.sizes, self.sides
        by_time = self.context.settings.split.by_time
        goal = share * sizes.sum()
        free = order[sides[order] == TRAIN]
        needed = goal - sizes[sides == side].sum()
        slack = max(_TOLERANCE * goal, 0.999)
        attempts = [free] if by_time else [free, free[(-sizes[free]).argsort(kind="stable")]]
        for attempt in attempts:
            chosen = attempt[_fitting(sizes[attempt], needed, slack, not by_time)]
            if abs(sizes[chosen].sum() - needed) <= slack and sizes[chosen].sum() + sizes[sides == side].sum():
                sides[chosen] = side
                return
        what = f"A {SIDES[side]} share of {share:g} is impossible"
        if needed < 0:
            raise self._impossible(f"{what}, as evaluation records and their groups take more", sides == side)
        blocking = sides == TRAIN
        if by_time:
            blocking = np.isin(np.arange(len(sides)), free[: len(chosen) + 1])
        raise self._impossible(what, blocking)

    def _impossible(self, what: str, among: Flags) -> ImpossibleSplitError:
        group = int((self.sizes * among).argmax())
        members = np.flatnonzero(self.groups == group)
        names = (
            entities(self.context)
            .filter(pl.col("record").is_in(members))["entity"]
            .value_counts()
            .sort("count", "entity")
        )
        ids = self.context.read(Inputs).ids.take(members[:3]).to_pylist()
        has = ", ".join(names["entity"].reverse().head(3))
        if len(names) > 3:
            has += f" and {len(names) - 3:,} more"
        return ImpossibleSplitError(
            f"{what}. The largest group in the way has {self.sizes[group]:,} of the {self.sizes.sum():,} kept records. "
            f"It has {has + ', in ' if has else ''}records such as {', '.join(ids)}. "
            "Choose another share, date or entity with dedup split, or drop the split with dedup split --clear"
        )


def _fitting(sizes: Numbers, needed: float, slack: float, skipping: bool) -> Numbers:
    """Choose the first sizes that add up to about `needed`, and if `skipping`, later ones that fit."""
    sums = np.cumulative_sum(sizes, include_initial=True)
    count = int(np.abs(sums - needed).argmin())
    if not skipping or abs(sums[count] - needed) <= slack / 2:
        return np.arange(count)
    count = max(int(sums.searchsorted(needed, "right")) - 1, 0)
    chosen = list(range(count))
    short = needed - sums[count]
    for place in range(count, len(sizes)):
        if sizes[place] <= short + slack and short > slack / 2:
            chosen.append(place)
            short -= sizes[place]
    return np.array(chosen, np.int64)
