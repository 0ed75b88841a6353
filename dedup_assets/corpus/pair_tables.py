"""Tables of pairs, as the matching stages store them."""

import numpy as np
import pyarrow as pa

from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.matching.clustering import Matches


def pair_table(pairs: Matches, partner: str, **columns: Flags | Numbers | int) -> pa.Table:
    """Return `record`, the partner under the name given, `similarity`, and some more columns."""
    records = {"record": pairs.records.astype(np.uint32), partner: pairs.partners.astype(np.uint32)}
    filled = {name: np.full(len(pairs.records), values) for name, values in columns.items()}
    return pa.table({**records, "similarity": pairs.similarities, **filled})
