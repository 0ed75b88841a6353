"""One total rank, each record's scope, and the first record of every distinct text in a scope."""

from collections.abc import Hashable

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.history.index import FIXED_VIEW
from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.kernels.leaders import first_within_gap
from dedup_assets.settings import Rules, Settings
from dedup_assets.stages.keep_rules import standings
from dedup_assets.stages.sources import matching_rule
from dedup_assets.stages.step import Step, numbers
from dedup_assets.stages.traits import Traits, classes
from dedup_assets.store.records import FILE_HASH
from dedup_assets.store.stage_files import Facts
from dedup_assets.store.verdicts import pair_halves, pin_key


def pools(settings: Settings) -> tuple[int | None, dict[str, int | None]]:
    """Number the pool of the top-level rules, and of each source that is in another. None is no pool.

    Sources share a pool, and so lose copies to each other, when both allow it and they agree on what a duplicate is.
    """
    numbered: dict[Hashable, int] = {}

    def pool(rules: Rules) -> int | None:
        return (
            numbered.setdefault(matching_rule(rules), len(numbered)) if rules.scope.cross_source == "remove" else None
        )

    usual = pool(settings)
    return usual, {name: own for name in sorted(settings.sources) if (own := pool(settings.sources[name])) != usual}


def build(step: Step) -> Facts:
    """Group by scope and SHA-256."""
    traits = Traits(step.records, step.settings.columns, step.workers)
    ranks, scopes = _ranks(step, traits), _scopes(step, traits, quoting=False)
    quoting_matters = step.sources.where(lambda rules: bool(rules.scope.match_unless_quoted)).any()
    holding_scopes = _scopes(step, traits, quoting=True) if quoting_matters else scopes
    columns = {
        "record": np.arange(len(step.records), dtype=np.uint32),
        "rank": ranks.astype(np.uint32),
        "scope": scopes.astype(np.uint32),
        "holding_scope": holding_scopes.astype(np.uint32),
        "is_protected": _protected(step, traits) | (pinned := _pinned(step)),
    }
    step.db.lend("ranked", columns)
    step.db.lend("documents", documents(step))
    copies = step.db.run("same_texts", eval_splits=step.eval_splits)
    firsts = _within_gaps(step, traits, ranks, *map(numbers, copies.columns))
    step.db.lend("copies", {"record": copies["record"], "first_copy": firsts})
    return step.db.row("exact_groups") | {
        "pinned_records": int(pinned.sum()),
        "time_column": traits.time_column if traits.times_were_read else None,
    }


def documents(step: Step) -> pa.Table:
    """Return the `record` and `file_sha256` of each record that comes from a document."""
    records, schema = step.records, pa.schema({"record": pa.int64(), FILE_HASH: pa.large_string()})
    parts = (
        pa.table([np.arange(first, first + shard.count), records.read(shard, [FILE_HASH])[0]], schema=schema)
        for first, shard in zip(records.firsts, records.shards, strict=False)
        if shard.documents
    )
    return pa.concat_tables([schema.empty_table(), *parts])


def _ranks(step: Step, traits: Traits) -> Numbers:
    """Rank the records of each keep rule among themselves. No cluster has records of two."""
    groups = step.sources.grouped(lambda rules: (rules.keep.rule, rules.keep.seed))
    id_ranks = step.column("snapshot_inputs", "id_rank")
    places = np.zeros((len(id_ranks), max(len(group.rules.keep.rule) for group in groups)), np.int32)
    ranks, ranked = np.empty(len(id_ranks), np.int64), 0
    for group in groups:
        records = np.flatnonzero(group.members)
        own = standings(step, traits, group.rules, records)
        places[records, : own.shape[1]] = own
        ranks[records[(own[:, -1] << 32 | id_ranks[records]).argsort()]] = ranked + np.arange(len(records))
        ranked += len(records)
    np.save(step.folder / "standings.npy", places)
    return ranks


def _scopes(step: Step, traits: Traits, quoting: bool) -> Numbers:
    usual, named = pools(step.settings)
    numbered: dict[Hashable, int] = {}
    keys = [
        (pool, name if pool is None else None) for name in step.sources.names for pool in [named.get(name or "", usual)]
    ]
    scopes = np.array([numbered.setdefault(key, len(numbered)) for key in keys])[step.sources.codes]
    parts = np.zeros(len(scopes), np.int64)
    for group in step.sources.grouped(lambda rules: rules.scope):
        if values := traits.parting(group.rules, quoting):
            parts[group.members] = classes(values)[group.members]
    return classes([pl.Series(scopes), pl.Series(parts)]) if parts.any() else scopes


def _protected(step: Step, traits: Traits) -> Flags:
    protected = np.zeros(len(step.records), np.bool_)
    for group in step.sources.grouped(lambda rules: rules.keep.protect):
        for condition in group.rules.keep.protect:
            protected |= group.members & traits.meeting(condition, "keep.protect")
    return protected


def _pinned(step: Step) -> Flags:
    pins, pinned = set(step.job.pins), np.zeros(len(step.records), np.bool_)
    if pins:
        digests = step.collection(FIXED_VIEW).short_digests()
        records = np.flatnonzero(np.isin(digests, np.array([pair_halves(each)[1] for each in pins], np.uint64)))
        ids = step.db.read("snapshot_inputs", "id")["id"].take(records).to_pylist()
        pinned[records] = [pin_key(*each) in pins for each in zip(ids, digests[records].tolist(), strict=True)]
    return pinned


def _within_gaps(step: Step, traits: Traits, ranks: Numbers, records: Numbers, firsts: Numbers) -> Numbers:
    """Part each group of one text so that every copy lies within its source's time gap of its first copy."""
    gaps = np.full(len(ranks), np.inf)
    for group in step.sources.grouped(lambda rules: rules.scope.max_time_gap):
        gaps[group.members] = np.inf if group.rules.scope.max_time_gap is None else group.rules.scope.max_time_gap
    if np.isinf(gaps).all():
        return firsts
    days = traits.days("scope.max_time_gap")
    order, rows = np.lexsort([ranks[records], firsts]), np.empty(len(records), np.int64)
    first_within_gap(firsts[order], days[records[order]], gaps[records[order]], rows)
    firsts[order] = records[order][rows]
    spans = np.column_stack([days, days, days])
    np.minimum.at(spans[:, 1], firsts, days[records])
    np.maximum.at(spans[:, 2], firsts, days[records])
    np.save(step.folder / "days.npy", spans)
    return firsts
