"""Buckets of records that share a MinHash band within a scope."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dedup_assets.corpus.stored_index import FIXED_SCHEME, FIXED_VIEW
from dedup_assets.engine.context import StageContext, index_name, numbers
from dedup_assets.kernels.buckets import FRINGE
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.buckets import Buckets, ScopedRecords, own_buckets
from dedup_assets.matching.minhash import index_bands
from dedup_assets.runtime.workers import slices
from dedup_assets.settings import Rules
from dedup_assets.stages.sources import matching_rule, test_of, view_of
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema({"bucket": pa.uint32(), "record": pa.uint32(), "by_prefix": pa.bool_(), "on_fringe": pa.bool_()})


def parties(step: StageContext) -> list[tuple[Rules, ScopedRecords]]:
    """List who is clustered under each rule: the distinct texts that no earlier snapshot has taken."""
    remaining = step.remaining
    groups = [group for group in step.sources.grouped(matching_rule) if group.rules.near.action != "off"]
    return [(group.rules, step.party(view_of(group.rules), group.of(remaining))) for group in groups]


def build(step: StageContext) -> Facts:
    """Sign the records where the fixed index does not serve, and group them."""
    found, indexes = [], {(FIXED_VIEW, FIXED_SCHEME): step.band_index(FIXED_VIEW, FIXED_SCHEME)}
    for rules, party in parties(step):
        key = view, scheme = view_of(rules), rules.near.scheme
        if key not in indexes:
            indexes[key] = index_bands(
                party.collection, step.distinct, scheme, step.workers, step.folder / index_name(view, scheme)
            )
        found.append((party.records, own_buckets(party, indexes[key], test_of(rules), step.workers)))
    step.db.save("candidates", _rows(found))
    return {
        "buckets": sum(len(buckets.sizes) for _, buckets in found),
        "memberships": sum(len(buckets.members) for _, buckets in found),
    }


def _rows(found: list[tuple[Numbers, Buckets]]) -> Iterator[pa.RecordBatch]:
    count = 0
    yield pa.RecordBatch.from_pylist([], _SCHEMA)
    for records, buckets in found:
        ends = buckets.sizes.cumsum()
        for rows in slices(len(buckets.members)):
            first, last = ends.searchsorted([rows.start, rows.stop - 1], "right")
            own = np.arange(first, last + 1).repeat(np.diff(ends[first:last], prepend=rows.start, append=rows.stop))
            members = buckets.members[rows]
            columns = [own + count, records[members >> 1], own >= buckets.first_crowded, members & FRINGE > 0]
            yield pa.record_batch(columns, schema=_SCHEMA)
        count += len(ends)


def stored_buckets(step: StageContext, party: ScopedRecords) -> Buckets:
    """Read one party's buckets back from the table."""
    members, firsts, latest, roomy = step.workers.spool(np.uint32), step.workers.spool(np.int64), -1, 0
    for part in step.db.stream("candidates"):
        places = party.places[part["record"].to_numpy()]
        own = part.filter(places > 0)
        buckets = np.append(latest, numbers(own["bucket"]))
        opening, latest = np.flatnonzero(np.diff(buckets)), buckets[-1]
        roomy += int(np.count_nonzero(~own["by_prefix"].to_numpy()[opening]))
        firsts.append(members.count + opening)
        members.append((places[places > 0] - 1) << 1 | own["on_fringe"].to_numpy())
    return Buckets(members.finish(), np.diff(firsts.finish(), append=members.count), roomy)
