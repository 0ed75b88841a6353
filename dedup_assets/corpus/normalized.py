"""The records after normalisation."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from dedup_assets.corpus.sources import Sources
from dedup_assets.corpus.text_sets import FIXED_VIEW
from dedup_assets.engine.context import StageContext, StageReader
from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.matching.collection import Collection
from dedup_assets.runtime.workers import Workers
from dedup_assets.store.records import Records, Shard
from dedup_assets.text.tokens import Prepared, prepare
from dedup_assets.text.view import View


def views_needed(sources: Sources) -> dict[View, Flags]:
    """Say which records each view holds. Comparisons across sources need their views for every record."""
    own = {group.rules.view: group.members for group in sources.grouped(lambda rules: rules.view)}
    return own | dict.fromkeys([FIXED_VIEW, sources.settings.view], np.ones(len(sources.codes), np.bool_))


def write_view(records: Records, view: View, members: Flags, folder: Path, workers: Workers) -> Collection:
    """Store records in a view. Those that are not `members` are left empty."""
    tasks = list(zip(records.shards, np.split(members, records.firsts[1:-1]), strict=True))
    return Collection.write(folder, view, workers.spread(partial(_prepared, records, view), tasks))


def _prepared(records: Records, view: View, task: tuple[Shard, Flags]) -> Prepared:
    shard, wanted = task
    texts = records.texts(shard)
    return prepare(texts if wanted.all() else pc.if_else(wanted, texts, ""), view)


class Normalized(StageReader):
    """Lengths are those in the view of each record's own source."""

    stage = "normalized_text"

    def __init__(self, context: StageContext) -> None:
        super().__init__(context)
        self._collections: dict[View, Collection] = {}

    @cached_property
    def characters(self) -> Numbers:
        """Each record's length in characters."""
        return self.load("characters", np.int64)

    def collection(self, view: View = FIXED_VIEW) -> Collection:
        """Return the records in a view, without their boilerplate marks."""
        if view not in self._collections:
            self._collections[view] = Collection.open(self.folder / view.name, view, self.context.workers)
        return self._collections[view]
