"""Training texts that share 13-grams or whole fields with evaluation items, and the phrases too common to count."""

import numpy as np
import polars as pl
import pyarrow as pa
import xxhash

from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.kernels.jit import Numbers
from dedup_assets.leaks.allowlist import Allowlist
from dedup_assets.leaks.fields import SHORTEST, Fields, parts_of, token_keys
from dedup_assets.leaks.overlap import OverlapIndex, OverlapSearch
from dedup_assets.matching.collection import Collection
from dedup_assets.runtime.workers import Workers
from dedup_assets.store.records import read_table
from dedup_assets.store.stage_files import Facts
from dedup_assets.store.verdicts import pair_halves

OVERLAP = pa.schema(
    {
        "record": pa.uint32(),
        "field": pa.uint32(),
        "layer": pa.large_string(),
        "score": pa.float64(),
        "start_unit": pa.uint32(),
        "end_unit": pa.uint32(),
    }
)
_SPAN = pa.schema(dict.fromkeys(["record", "field", "start_unit", "end_unit"], pa.uint32()))
_PHRASE = pa.schema({"text": pa.large_string(), "clusters": pa.int64(), "eval_items": pa.int64()})
_SHOWN_FIELDS, _SHOWN_CHARACTERS = 10, 200
_SHORT_BYTES = 600  # no part with under SHORTEST tokens is longer, unless it is padded


def items_of(step: StageContext) -> pa.Table:
    """Return the evaluation items. Other tables name one by its row here."""
    return step.once("items", lambda: read_table(step.before["evaluation_items"].folder))


def fields_of(step: StageContext) -> Fields:
    """Return their fields."""
    return step.once("fields", lambda: Fields.of(items_of(step), step.folder, step.workers))


def build(step: StageContext) -> Facts:
    """OverlapIndex every distinct training text, removed ones too."""
    decontam = step.settings.decontam
    overlaps, spans, phrases = OVERLAP.empty_table(), _SPAN.empty_table(), _PHRASE.empty_table()
    popular: list[dict[str, object]] = []
    if decontam.action != "off" and decontam.overlap and len(items_of(step)):
        families = numbers(step.db.run("leaks/families")["family_leader"])
        search = counted(step, step.plan.allowlist, families[step.distinct])
        # A verdict can clear a record's first few fields, and a cut needs all of them.
        cutting, judged = (
            decontam.action == "cut",
            np.array([pair_halves(pair)[1] for pair in step.plan.verdicts], np.uint64),
        )
        in_full = np.isin(step.collection(FIXED_VIEW).short_digests(), judged) | cutting
        records = step.distinct[search.touched[step.distinct]]
        found, hits = search.overlaps(step.collection(FIXED_VIEW), records, in_full, step.workers, cutting)
        as_fields = numbers(found.filter(pl.col("score") >= 0.8)["field"].unique().to_arrow())
        popular = [
            {"families": count, "text": fields_of(step).texts[field].as_py()[:_SHOWN_CHARACTERS]}
            for count, field in search.popular(as_fields, decontam.max_families)[:_SHOWN_FIELDS]
        ]
        phrases = search.ignored_phrases(as_fields, step.workers).to_arrow().cast(_PHRASE)
        overlaps = pa.concat_tables(
            [found.to_arrow().cast(OVERLAP), short_items(step, step.plan.allowlist, step.distinct)]
        )
        spans = pa.table(list(hits.T), schema=_SPAN)
    step.db.save("leak_overlaps", overlaps)
    step.db.save("overlap_spans", spans)
    step.db.save("ignored_phrases", phrases)
    return {"overlaps": len(overlaps), "ignored_phrases": len(phrases), "popular_fields": popular}


def counted(step: StageContext, allowlist: str, families: Numbers) -> OverlapSearch:
    """Prepare the search. `families` has that of each distinct text."""

    def count() -> OverlapSearch:
        search = OverlapIndex(fields_of(step), Allowlist.of(allowlist, step.folder))
        most = step.settings.decontam.max_families
        return search.count(step.collection(FIXED_VIEW), step.distinct, families, most, step.workers)

    return step.once(("counted", allowlist, xxhash.xxh3_128_digest(families.data)), count)


def short_items(step: StageContext, allowlist: str, records: Numbers) -> pa.Table:
    """Find the records that have, as their whole text or as a column or message, an item too short to search for."""
    fields, cleared = fields_of(step), Allowlist.of(allowlist, step.folder).cleared
    allowed = token_keys(cleared, np.arange(len(cleared)), step.workers)
    short = np.flatnonzero(~fields.searchable & ~np.isin(fields.keys, allowed))
    if not len(short):
        return OVERLAP.empty_table()
    wanted = pl.DataFrame({"key": fields.keys[short], "field": short, "end_unit": fields.collection.sizes[short]})

    def matching(collection: Collection, rows: Numbers, owners: Numbers) -> pl.DataFrame:
        own = collection.tokens[rows] < SHORTEST
        return pl.DataFrame({"key": token_keys(collection, rows[own], Workers()), "record": owners[own]}).join(
            wanted, on="key"
        )

    def in_parts(number: int) -> pl.DataFrame:
        parts = parts_of(step.records.texts(step.records.shards[number]))
        parts = parts.filter(pl.col("text").str.strip_chars().str.len_bytes() <= _SHORT_BYTES)
        collection = Collection.of_texts(
            parts["text"].to_arrow().cast(pa.large_string()), FIXED_VIEW, step.folder, Workers()
        )
        return matching(
            collection, np.arange(len(parts)), numbers(parts["row"].to_arrow()) + step.records.firsts[number]
        )

    found = [matching(step.collection(FIXED_VIEW), records, records)]
    found += step.workers.map(in_parts, range(len(step.records.shards)) if step.records.structured else [])
    pairs = (
        pl.concat(found).filter(pl.col("record").is_in(pl.Series(records).implode())).unique().sort("record", "field")
    )
    return (
        pairs.with_columns(layer=pl.lit("field"), score=1.0, start_unit=0)
        .select(OVERLAP.names)
        .to_arrow()
        .cast(OVERLAP)
    )
