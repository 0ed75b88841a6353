"""Training texts that share 13-grams or whole fields with evaluation items, and the phrases too common to count."""

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.corpus import ExactGroups, Normalized
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.engine.plan import Plan
from dedup_assets.leaks.items import OVERLAP, Items
from dedup_assets.store.database import numbers
from dedup_assets.store.stage_files import Facts
from dedup_assets.store.verdicts import pair_halves

_SPAN = pa.schema(dict.fromkeys(["record", "field", "start_unit", "end_unit"], pa.uint32()))
_PHRASE = pa.schema({"text": pa.large_string(), "clusters": pa.int64(), "eval_items": pa.int64()})
_SHOWN_FIELDS, _SHOWN_CHARACTERS = 10, 200


def _reads(plan: Plan) -> object:
    settings = plan.settings.decontam.model_dump(include={"action", "overlap", "max_families"})
    return settings, plan.allowlist, sorted(plan.verdicts)


@stage("survivors", "evaluation_items", reads=_reads)
def build(context: StageContext) -> Facts:
    """Search every distinct training text, removed ones too."""
    plan = context.plan
    decontam = plan.settings.decontam
    items = context.read(Items)
    overlaps, spans, phrases = OVERLAP.empty_table(), _SPAN.empty_table(), _PHRASE.empty_table()
    popular: list[dict[str, object]] = []
    if decontam.action != "off" and decontam.overlap and len(items.table):
        distinct = context.read(ExactGroups).distinct
        collection = context.read(Normalized).collection()
        search = items.overlap_search(context, plan.allowlist, numbers(context.db.run("leaks/families")[0]))
        # A verdict can clear a record's first few fields, and a cut needs all of them.
        cutting = decontam.action == "cut"
        judged = np.array([pair_halves(pair)[1] for pair in plan.verdicts], np.uint64)
        in_full = np.isin(collection.short_digests(), judged) | cutting
        found, hits = search.overlaps(collection, distinct[search.touched[distinct]], in_full, context.workers, cutting)
        as_fields = numbers(found.filter(pl.col("score") >= 0.8)["field"].unique().to_arrow())
        for count, field in search.popular(as_fields, decontam.max_families)[:_SHOWN_FIELDS]:
            popular.append({"families": count, "text": items.fields.texts[field].as_py()[:_SHOWN_CHARACTERS]})
        phrases = search.ignored_phrases(as_fields, context.workers).to_arrow().cast(_PHRASE)
        short = items.short_matches(context, plan.allowlist, distinct)
        overlaps = pa.concat_tables([found.to_arrow().cast(OVERLAP), short])
        spans = pa.table(list(hits.T), schema=_SPAN)
    context.db.save("leak_overlaps", overlaps)
    context.db.save("overlap_spans", spans)
    context.db.save("ignored_phrases", phrases)
    return {"overlaps": len(overlaps), "ignored_phrases": len(phrases), "popular_fields": popular}
