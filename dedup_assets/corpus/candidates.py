"""Who is clustered, and the buckets that they share."""

import numpy as np

from dedup_assets.corpus import ExactGroups, Inputs
from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.buckets import Buckets, ScopedRecords
from dedup_assets.store.database import numbers


def remaining_texts(context: StageContext) -> Numbers:
    """List the distinct texts that no earlier snapshot has taken, in rank order."""
    distinct = context.read(ExactGroups).distinct
    taken = context.db.run("removed_by_history")["record"]
    return distinct[~context.read(Inputs).flagged(taken)[distinct]] if len(taken) else distinct


def stored_buckets(context: StageContext, scoped: ScopedRecords) -> Buckets:
    """Read some records' buckets back from the table `candidates`."""
    members = context.workers.spool(np.uint32)
    starts = context.workers.spool(np.int64)
    latest = -1
    uncrowded = 0
    for part in context.db.stream("candidates"):
        places = scoped.places[part["record"].to_numpy()]
        own = part.filter(places > 0)
        buckets = np.append(latest, numbers(own["bucket"]))
        latest = buckets[-1]
        opening = np.flatnonzero(np.diff(buckets))
        uncrowded += int(np.count_nonzero(~own["by_prefix"].to_numpy()[opening]))
        starts.append(members.count + opening)
        members.append((places[places > 0] - 1) << 1 | own["on_fringe"].to_numpy())
    return Buckets(members.finish(), np.diff(starts.finish(), append=members.count), uncrowded)
