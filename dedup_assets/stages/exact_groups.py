"""One total rank, each record's scope, and the first record of every distinct text in a scope."""

from collections.abc import Hashable

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.kernels.jit import Flags, Hashes
from dedup_assets.kernels.leaders import first_within_gap
from dedup_assets.matching.buckets import ScopedRecords
from dedup_assets.matching.copies import exact_copies
from dedup_assets.settings import Rules, Settings
from dedup_assets.stages.keep_rules import standings
from dedup_assets.stages.sources import matching_rule, view_of
from dedup_assets.stages.traits import MetadataColumns, classes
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


def build(step: StageContext) -> Facts:
    """Group by scope and SHA-256."""
    traits = MetadataColumns(step.records, step.settings.columns, step.workers)
    ranked, count = _ranked(step, traits), len(step.records)
    ranks = np.empty(count, np.uint32)
    ranks[ranked] = np.arange(count, dtype=np.uint32)
    scopes = holding_scopes = _scopes(step, traits, quoting=False)
    if step.sources.where(lambda rules: bool(rules.scope.match_unless_quoted)).any():
        holding_scopes = _scopes(step, traits, quoting=True)
    protected, empty = (
        _protected(step, traits) | (pinned := _pinned(step)),
        step.column("normalized_text", "characters") == 0,
    )
    evaluation = step.flagged(step.db.run("evaluation_items", eval_splits=step.eval_splits)["record"])

    # Evaluation records are each a group of their own.
    files, firsts = documents(step), np.arange(count, dtype=np.uint32)
    own = numbers(files["record"])
    about = {"rank": ranks[own], "scope": scopes[own], "by_file": empty[own] & ~evaluation[own]}
    step.db.register("documents", {name: files[name] for name in files.column_names} | about)
    by_file = step.db.run("file_hashes")
    firsts[numbers(by_file["record"])] = numbers(by_file["first_copy"])
    for group in step.sources.grouped(view_of):
        records = ranked[(group.members & ~evaluation & ~empty)[ranked]]
        party = ScopedRecords(step.collection(view_of(group.rules)), records, scopes[records])
        found = exact_copies(party, party, step.workers)
        firsts[found.records] = found.partners
    _part_by_gaps(step, traits, ranks, firsts)
    firsts[protected] = np.flatnonzero(protected)

    columns = {"rank": ranks, "scope": scopes, "holding_scope": holding_scopes}
    flags = {"is_protected": protected, "is_empty": empty, "is_evaluation": evaluation}
    everyone = np.arange(count, dtype=np.uint32)
    step.db.save("exact_groups", {"record": everyone, **columns, **flags, "first_copy": firsts})
    return {
        "exact_copies": int(np.count_nonzero(firsts != everyone)),
        "evaluation_records": int(evaluation.sum()),
        "protected_records": int(protected.sum()),
        "files_without_text": int(empty[own].sum()),
        "scopes": int(scopes.max()) + 1,
        "pinned_records": int(pinned.sum()),
        "time_column": traits.time_column if traits.times_were_read else None,
    }


def documents(step: StageContext) -> pa.Table:
    """Return the `record` and `file_sha256` of each record that comes from a document."""
    records, schema = step.records, pa.schema({"record": pa.int64(), FILE_HASH: pa.large_string()})
    parts = (
        pa.table([np.arange(first, first + shard.count), records.read(shard, [FILE_HASH])[0]], schema=schema)
        for first, shard in zip(records.firsts, records.shards, strict=False)
        if shard.documents
    )
    return pa.concat_tables([schema.empty_table(), *parts])


def _ranked(step: StageContext, traits: MetadataColumns) -> Hashes:
    """List the records, those of each keep rule together, the best first. No cluster has records of two rules."""
    groups = step.sources.grouped(lambda rules: (rules.keep.rule, rules.keep.seed))
    id_ranks = step.db.read("snapshot_inputs", "id_rank")[0].to_numpy()
    by_id = np.empty(int(id_ranks.max()) + 1, np.uint32)
    by_id[id_ranks] = np.arange(len(id_ranks), dtype=np.uint32)
    places, ranked = np.zeros((len(id_ranks), max(len(group.rules.keep.rule) for group in groups)), np.int32), []
    for group in groups:
        records = group.members if len(groups) > 1 else slice(None)
        for number, own in enumerate(standings(step, traits, group.rules, records)):
            places[records, number] = own
        own <<= 32
        own |= id_ranks[records]
        own.sort()
        ranked.append(by_id[own.astype(np.uint32)])
    np.save(step.folder / "standings.npy", places)
    return np.concatenate(ranked)


def _scopes(step: StageContext, traits: MetadataColumns, quoting: bool) -> Hashes:
    usual, named = pools(step.settings)
    numbered: dict[Hashable, int] = {}
    keys = [
        (pool, name if pool is None else None) for name in step.sources.names for pool in [named.get(name or "", usual)]
    ]
    scopes: Hashes = np.array([numbered.setdefault(key, len(numbered)) for key in keys], np.uint32)[step.sources.codes]
    parts = np.zeros(len(scopes), np.int64)
    for group in step.sources.grouped(lambda rules: rules.scope):
        if values := traits.parting(group.rules, quoting):
            parts[group.members] = classes(values)[group.members]
    return classes([pl.Series(scopes), pl.Series(parts)]).astype(np.uint32) if parts.any() else scopes


def _protected(step: StageContext, traits: MetadataColumns) -> Flags:
    protected = np.zeros(len(step.records), np.bool_)
    for group in step.sources.grouped(lambda rules: rules.keep.protect):
        for condition in group.rules.keep.protect:
            protected |= group.members & traits.meeting(condition, "keep.protect")
    return protected


def _pinned(step: StageContext) -> Flags:
    pins, pinned = set(step.plan.pins), np.zeros(len(step.records), np.bool_)
    if pins:
        digests = step.collection(FIXED_VIEW).short_digests()
        records = np.flatnonzero(np.isin(digests, np.array([pair_halves(each)[1] for each in pins], np.uint64)))
        ids = step.ids.take(records).to_pylist()
        pinned[records] = [pin_key(*each) in pins for each in zip(ids, digests[records].tolist(), strict=True)]
    return pinned


def _part_by_gaps(step: StageContext, traits: MetadataColumns, ranks: Hashes, firsts: Hashes) -> None:
    """Part each group of one text so that every copy lies within its source's time gap of its first copy."""
    if not step.sources.where(lambda rules: rules.scope.max_time_gap is not None).any():
        return
    gaps, days = np.full(len(ranks), np.inf), traits.days("scope.max_time_gap")
    for group in step.sources.grouped(lambda rules: rules.scope.max_time_gap):
        gaps[group.members] = np.inf if group.rules.scope.max_time_gap is None else group.rules.scope.max_time_gap
    records = np.flatnonzero(np.bincount(firsts)[firsts] > 1)
    records, rows = records[np.lexsort([ranks[records], firsts[records]])], np.empty(len(records), np.int64)
    first_within_gap(firsts[records].astype(np.int64), days[records], gaps[records], rows)
    firsts[records] = records[rows]
    spans = np.column_stack([days, days, days])
    np.minimum.at(spans[:, 1], firsts[records], days[records])
    np.maximum.at(spans[:, 2], firsts[records], days[records])
    np.save(step.folder / "days.npy", spans)
