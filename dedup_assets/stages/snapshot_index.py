"""MinHash bands of every record under the fixed scheme, for later snapshots, lookups and the default settings."""

import numpy as np

from dedup_assets.corpus import FIXED_SCHEME, FIXED_VIEW, Normalized
from dedup_assets.corpus.stored_index import INDEX_RULES
from dedup_assets.corpus.text_sets import index_name
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.matching.minhash import index_bands
from dedup_assets.store.stage_files import Facts


@stage("normalized_text", reads=lambda _: INDEX_RULES)
def build(context: StageContext) -> Facts:
    """Sign every record that is long enough."""
    collection = context.read(Normalized).collection()
    path = context.folder / index_name(FIXED_VIEW, FIXED_SCHEME)
    index = index_bands(collection, np.arange(len(collection)), FIXED_SCHEME, context.workers, path)
    facts = {"signed_records": index.count, "bytes": path.stat().st_size}
    context.db.save("snapshot_index", {name: [value] for name, value in (INDEX_RULES | facts).items()})
    return facts
