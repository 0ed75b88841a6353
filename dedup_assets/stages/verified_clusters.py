"""Near-duplicate groups in which every member passed the exact test against its leader."""

import numpy as np
import pyarrow as pa

from dedup_assets.matching.clustering import cluster
from dedup_assets.stages.candidates import parties, stored_buckets
from dedup_assets.stages.sources import test_of
from dedup_assets.stages.step import Step
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema({"record": pa.uint32(), "leader": pa.uint32(), "similarity": pa.float64(), "removes": pa.bool_()})


def build(step: Step) -> Facts:
    """Cluster in rank order. The table has a row for each member, and none for leaders."""
    candidates, parts, capped = step.db.read("candidates"), [_SCHEMA.empty_table()], 0
    for rules, party in parties(step):
        found = cluster(party, stored_buckets(candidates, party), test_of(rules), step.workers)
        removes = np.full(len(found.records), rules.near.action == "remove")
        parts.append(pa.table([found.records, found.partners, found.similarities, removes], schema=_SCHEMA))
        capped += len(found.capped)
    table = pa.concat_tables(parts)
    step.db.save("verified_clusters", table)
    return {"clusters": len(table["leader"].unique()), "members": len(table), "capped_records": capped}
