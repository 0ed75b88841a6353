"""What must stay on one side of a split: clusters, links, entities and near copies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.buckets import ScopedRecords, own_buckets
from dedup_assets.matching.clustering import Conditions, link
from dedup_assets.matching.copies import exact_copies
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.settings import Rules
from dedup_assets.stages.sources import test_of, view_of
from dedup_assets.stages.traits import MetadataColumns


def entities(step: StageContext) -> pl.DataFrame:
    """Return a row of `record` and `entity` for each value of the entity columns, each of a list too."""
    traits, parts = MetadataColumns(step.records, step.settings.columns, step.workers), []
    for name in step.settings.split.entity:
        values = traits.values(name, "split.entity").filter(~pl.col("value").is_in(["", "nan"]))
        spellings = values["value"].filter(values["value"].str.contains(r"[^!-~]")).unique().to_list()
        values = values.with_columns(
            pl.col("value").replace(spellings, [" ".join(ComparedText(each).words) for each in spellings])
        )
        parts.append(values.select("record", entity=pl.lit(f"{name}=") + pl.col("value")))
    return pl.concat(parts) if parts else pl.DataFrame(schema={"record": pl.Int64, "entity": pl.String})


def entity_ties(step: StageContext) -> Numbers:
    """Tie each record to the first with the same entity."""
    return entities(step).select("record", first=pl.min("record").over("entity")).to_numpy()


def copies_across(step: StageContext, sides: Numbers) -> Numbers:
    """Return pairs of training texts on different sides that are copies, in any scope.

    They are judged by the top-level rules, as links are, and by their source's own.
    """
    found = [np.empty((0, 2), np.int64)]
    for rules, records in _searches(step):
        party = ScopedRecords.unscoped(step.marked(view_of(rules)), records)
        same = exact_copies(party, party, step.workers)
        found.append(np.column_stack([same.records, same.partners])[sides[same.records] != sides[same.partners]])
        if rules.near.action != "off":
            test, own = test_of(rules), sides[records]
            buckets = step.once(
                ("split buckets", rules, len(records)),
                lambda: own_buckets(party, step.band_index(view_of(rules), rules.near.scheme), test, step.workers),  # noqa: B023
            )
            mixed = buckets.with_several(own, step.workers)
            near = link(party, own, mixed, test, step.workers, _conditions(step, rules))
            found.append(np.column_stack([near.records, near.partners]))
    return np.concatenate(found)


def _searches(step: StageContext) -> Iterator[tuple[Rules, Numbers]]:
    usual = step.settings.rules
    yield usual, step.distinct
    for group in step.sources.grouped(lambda rules: (rules.normalize, rules.near)):
        if (group.rules.normalize, group.rules.near) != (usual.normalize, usual.near):
            yield group.rules, group.of(step.distinct)


def _conditions(step: StageContext, rules: Rules) -> Conditions:
    """Only the second tests that make up for a low threshold apply. The others part texts that are close enough."""
    near = rules.near.model_copy(update={"must_agree": (), "edit_similarity": None, "turns": False})
    tests = replace(step.second_tests(rules.model_copy(update={"near": near})), structured=False, removing=False)
    read = step.reader(rules)
    return Conditions((lambda record, other: tests.passes(read(record), read(other))) if tests.any else None)
