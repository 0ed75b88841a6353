"""Each record's SHA-256, length and hashed tokens, after normalisation."""

import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa

from dedup_assets.corpus import Inputs
from dedup_assets.corpus.normalized import views_needed, write_view
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.engine.plan import Plan
from dedup_assets.matching.collection import CHARACTERS, DIGEST, TOKENS
from dedup_assets.runtime.workers import slices
from dedup_assets.store.stage_files import Facts
from dedup_assets.text.normalization import RULES_VERSION, describe_rules


def _reads(plan: Plan) -> object:
    return RULES_VERSION, unicodedata.unidata_version, plan.per_source(lambda rules: rules.view.name)


@stage("snapshot_inputs", reads=_reads)
def build(context: StageContext) -> Facts:
    """Store the records in every view that is needed. The table shows each in the view of its own source."""
    inputs = context.read(Inputs)
    collections = {
        view: write_view(inputs.records, view, members, context.folder / view.name, context.workers)
        for view, members in views_needed(inputs.sources).items()
    }
    first_group, *other_groups = inputs.sources.grouped(lambda rules: rules.view)
    counts = Counter(records=len(inputs.records))

    def summarized(rows: slice) -> pa.RecordBatch:
        shown = collections[first_group.rules.view].summary[rows]
        for group in other_groups:
            shown = np.where(group.members[rows, None], collections[group.rules.view].summary[rows], shown)
        digests, characters, tokens = (np.ascontiguousarray(shown[:, each]) for each in (DIGEST, CHARACTERS, TOKENS))
        counts.update(empty_records=int(np.count_nonzero(characters == 0)), tokens=int(tokens.sum()))
        records = np.arange(rows.start, rows.stop, dtype=np.uint32)
        sha256 = pa.Array.from_buffers(pa.binary(32), len(digests), [None, pa.py_buffer(digests)])
        return pa.record_batch({"record": records, "sha256": sha256, "characters": characters, "tokens": tokens})

    context.db.save("normalized_text", map(summarized, slices(len(inputs.records))), sha256="uncompressed")
    view = context.settings.view
    return {
        **counts,
        "normalization": {"version": RULES_VERSION, "rules": describe_rules(view.fold_case, view.collapse)},
    }
