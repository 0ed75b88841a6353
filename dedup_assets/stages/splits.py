"""Train, validation and test sets that no cluster, link, entity or near copy spans. Made on request."""

import numpy as np
import polars as pl
import pyarrow as pa
import xxhash

from dedup_assets.engine.context import StageContext, as_rows
from dedup_assets.errors import ImpossibleSplitError
from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.runtime.workers import slices
from dedup_assets.stages.sources import side_of
from dedup_assets.stages.split_groups import copies_across, entities, entity_ties
from dedup_assets.stages.traits import NO_DAY, MetadataColumns
from dedup_assets.store.stage_files import Facts

NAMES = ["train", "validation", "test"]
TRAIN, VALIDATION, TEST = range(3)

_SCHEMA = pa.schema({"record": pa.uint32(), "split": pa.string(), "group_leader": pa.uint32(), "moved": pa.bool_()})
_TOLERANCE = 0.1  # of the wanted number of records


def build(step: StageContext) -> Facts:
    """Group the records, and deal out whole groups. Shares count the kept records."""
    wanted = step.settings.split
    if not wanted.asked:
        step.db.save("splits", _SCHEMA.empty_table())
        return {}
    groups, id_ranks = _groups(step), step.column("snapshot_inputs", "id_rank")
    by_id = id_ranks.argsort()
    leaders = by_id[np.unique(groups[by_id], return_index=True)[1]]
    kept = step.kept
    sizes, sides = np.bincount(groups, kept).astype(np.int64), np.zeros(len(leaders), np.int64)
    np.maximum.at(sides, groups, given := given_sides(step))

    days = known_days(step) if wanted.after or wanted.by_time else np.zeros(len(groups))
    if wanted.by_time and not wanted.after and len(np.unique(days[kept & np.isfinite(days)])) < 2:
        raise ImpossibleSplitError("A split by time needs records of different times. Check columns.time.")
    latest = np.full(len(leaders), -np.inf)
    np.maximum.at(latest, groups, days)
    ids = (each for rows in slices(len(leaders)) for each in step.ids.take(leaders[rows]).to_pylist())
    lots = np.fromiter((xxhash.xxh3_64_intdigest(each.encode(), wanted.seed) for each in ids), np.uint64)
    order, dealer = np.lexsort([lots, -latest]), _Dealer(step, groups, sizes, sides)
    if wanted.after:
        dealer.hold_out(order[latest[order] >= wanted.first_day])
    else:
        dealer.deal(order, TEST, wanted.test)
        dealer.deal(order, VALIDATION, wanted.validation)

    side = sides[groups]
    since = wanted.first_day if wanted.after else latest[(sides != TRAIN) & np.isfinite(latest)].min(initial=np.inf)
    moved = (side != TRAIN) & (given == TRAIN) & (days < since) & bool(wanted.after or wanted.by_time)
    columns = [np.arange(len(groups)), pa.array(NAMES).take(side), leaders[groups], moved]
    step.db.save("splits", pa.table(columns, schema=_SCHEMA))
    counts = dict(zip(NAMES, np.bincount(side[kept], minlength=len(NAMES)).tolist(), strict=True))
    return counts | {
        "groups": int(np.count_nonzero(sizes)),
        "largest_group": int(sizes.max()),
        "moved": int((moved & kept).sum()),
        "without_time": int((np.isinf(days) & kept).sum()),
    }


def known_days(step: StageContext) -> Scores:
    """Return each record's day. One without a time counts as the earliest."""
    days = MetadataColumns(step.records, step.settings.columns, step.workers).days("A split by time")
    return np.where(days == NO_DAY, -np.inf, days)


def given_sides(step: StageContext) -> Numbers:
    """Evaluation records are never put into training."""
    split = pl.Series(step.db.read("snapshot_inputs", "split")["split"]).fill_null("")
    sides = {each: NAMES.index(side_of(each, step.settings)) for each in split.unique()}
    return split.replace_strict(sides, return_dtype=pl.Int64).to_numpy()


def _groups(step: StageContext) -> Numbers:
    """Clusters and links name only a record's best partner, so near copies are searched for until none is apart."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    groups = np.arange(len(step.records))
    ties = np.concatenate([as_rows(step.db.run("split_ties", snapshot=step.plan.snapshot)), entity_ties(step)])
    while True:
        graph = coo_array((np.ones(len(ties), np.bool_), tuple(groups[ties].T)), (groups.max() + 1,) * 2)
        groups = connected_components(graph, directed=False)[1].astype(np.int64)[groups]
        if not len(ties := copies_across(step, groups)):
            return groups


class _Dealer:
    """Moves groups out of training, by changing `sides`."""

    def __init__(self, step: StageContext, groups: Numbers, sizes: Numbers, sides: Numbers) -> None:
        self._step, self._groups, self._sizes, self._sides = step, groups, sizes, sides
        self._wanted, self._total = step.settings.split, int(sizes.sum())

    def hold_out(self, late: Numbers) -> None:
        """Take every group with a record from the date on. Validation gets its share of the earlier ones among them."""
        wanted, sizes, sides = self._wanted, self._sizes, self._sides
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

    def deal(self, order: Numbers, side: int, share: float) -> None:
        """Take groups in order while they fit. If that falls short, try the largest first."""
        if not share:
            return
        sizes, sides = self._sizes, self._sides
        goal, free = share * self._total, order[sides[order] == TRAIN]
        needed, slack = goal - sizes[sides == side].sum(), max(_TOLERANCE * goal, 0.999)
        attempts = [free] if self._wanted.by_time else [free, free[(-sizes[free]).argsort(kind="stable")]]
        for attempt in attempts:
            chosen = attempt[_fitting(sizes[attempt], needed, slack, not self._wanted.by_time)]
            if abs(sizes[chosen].sum() - needed) <= slack and sizes[chosen].sum() + sizes[sides == side].sum():
                sides[chosen] = side
                return
        what = f"A {NAMES[side]} share of {share:g} is impossible"
        if needed < 0:
            raise self._impossible(f"{what}, as evaluation records and their groups take more", sides == side)
        blocking = sides == TRAIN
        if self._wanted.by_time:
            blocking = np.isin(np.arange(len(sides)), free[: len(chosen) + 1])
        raise self._impossible(what, blocking)

    def _impossible(self, what: str, among: Flags) -> ImpossibleSplitError:
        step, group = self._step, int((self._sizes * among).argmax())
        members = np.flatnonzero(self._groups == group)
        names = entities(step).filter(pl.col("record").is_in(members))["entity"].value_counts().sort("count", "entity")
        ids = step.ids.take(members[:3]).to_pylist()
        has = ", ".join(names["entity"].reverse().head(3)) + f" and {len(names) - 3:,} more" * (len(names) > 3)
        return ImpossibleSplitError(
            f"{what}. The largest group in the way has {self._sizes[group]:,} of the {self._total:,} kept records. "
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
    chosen, short = list(range(count)), needed - sums[count]
    for place in range(count, len(sizes)):
        if sizes[place] <= short + slack and short > slack / 2:
            chosen.append(place)
            short -= sizes[place]
    return np.array(chosen, np.int64)
