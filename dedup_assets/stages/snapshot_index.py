"""MinHash bands of every record under the fixed scheme.

Later snapshots and lookups search them, and default settings reuse them.
"""

import numpy as np

from dedup_assets.corpus.stored_index import FIXED_SCHEME, FIXED_VIEW, INDEX_RULES
from dedup_assets.engine.context import StageContext, index_name
from dedup_assets.matching.minhash import index_bands
from dedup_assets.store.stage_files import Facts

FILE = index_name(FIXED_VIEW, FIXED_SCHEME)


def build(step: StageContext) -> Facts:
    """Sign every record that is long enough."""
    collection = step.collection(FIXED_VIEW)
    index = index_bands(collection, np.arange(len(collection)), FIXED_SCHEME, step.workers, step.folder / FILE)
    facts = {"signed_records": index.count, "bytes": (step.folder / FILE).stat().st_size}
    step.db.save("snapshot_index", {name: [value] for name, value in (INDEX_RULES | facts).items()})
    return facts
