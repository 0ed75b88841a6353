"""Buckets of records that share a MinHash band within a scope."""

import numpy as np
import pyarrow as pa

from dedup_assets.history.index import FIXED_SCHEME, FIXED_VIEW
from dedup_assets.kernels.buckets import FRINGE
from dedup_assets.matching.buckets import Buckets, Party, own_buckets
from dedup_assets.matching.minhash import index_bands
from dedup_assets.settings import Rules
from dedup_assets.stages.sources import matching_rule, test_of, view_of
from dedup_assets.stages.step import Step, index_name, numbers
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema({"bucket": pa.uint32(), "record": pa.uint32(), "by_prefix": pa.bool_(), "on_fringe": pa.bool_()})


def parties(step: Step) -> list[tuple[Rules, Party]]:
    """List who is clustered under each rule: the distinct texts that no earlier snapshot has taken."""
    remaining = step.remaining
    groups = [group for group in step.sources.grouped(matching_rule) if group.rules.near.action != "off"]
    return [(group.rules, step.party(view_of(group.rules), group.of(remaining))) for group in groups]


def build(step: Step) -> Facts:
    """Sign the records where the fixed index does not serve, and group them."""
    parts, count, indexes = (
        [_SCHEMA.empty_table()],
        0,
        {(FIXED_VIEW, FIXED_SCHEME): step.band_index(FIXED_VIEW, FIXED_SCHEME)},
    )
    for rules, party in parties(step):
        key = view, scheme = view_of(rules), rules.near.scheme
        if key not in indexes:
            indexes[key] = index_bands(
                party.collection, step.distinct, scheme, step.workers, step.folder / index_name(view, scheme)
            )
        buckets = own_buckets(party, indexes[key], test_of(rules), step.workers)
        own = np.repeat(np.arange(len(buckets.sizes)), buckets.sizes)
        columns = [
            own + count,
            party.records[buckets.members >> 1],
            own >= buckets.first_crowded,
            buckets.members & FRINGE > 0,
        ]
        parts.append(pa.table(columns, schema=_SCHEMA))
        count += len(buckets.sizes)
    table = pa.concat_tables(parts)
    step.db.save("candidates", table)
    return {"buckets": count, "memberships": len(table)}


def stored_buckets(table: pa.Table, party: Party) -> Buckets:
    """Read one party's buckets back from the table."""
    places = party.places[table["record"].to_numpy()]
    own = table.filter(places > 0)
    firsts = np.flatnonzero(np.diff(numbers(own["bucket"]), prepend=-1))
    members = ((places[places > 0] - 1) << 1 | own["on_fringe"].to_numpy()).astype(np.uint32)
    return Buckets(
        members, np.diff(firsts, append=len(own)), int(np.count_nonzero(~own["by_prefix"].to_numpy()[firsts]))
    )
