"""Tables of pairs, as the matching stages store them."""

import numpy as np
import pyarrow as pa

from dedup_assets.kernels.jit import Flags
from dedup_assets.matching.clustering import Matches


def pair_table(pairs: Matches, partner: str, **flags: Flags | bool) -> pa.Table:
    """Return `record`, the partner under the name given, `similarity`, and some flags."""
    records = {"record": pairs.records.astype(np.uint32), partner: pairs.partners.astype(np.uint32)}
    filled = {name: np.full(len(pairs.records), values) for name, values in flags.items()}
    return pa.table({**records, "similarity": pairs.similarities, **filled})
