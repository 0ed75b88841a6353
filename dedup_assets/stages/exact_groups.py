"""One total rank, each record's scope, and the first record of every distinct text in a scope."""

from collections.abc import Hashable

import numpy as np

from dedup_assets.settings import Rules, Settings
from dedup_assets.stages.sources import matching_rule
from dedup_assets.stages.step import Step
from dedup_assets.store.stage_files import Facts


def pools(settings: Settings) -> tuple[int | None, dict[str, int | None]]:
    """Number the pool of the top-level rules, and of each source that is in another. None is no pool.

    Sources share a pool, and so lose copies to each other, when both allow it and they agree on what a duplicate is.
    """
    numbers: dict[Hashable, int] = {}

    def pool(rules: Rules) -> int | None:
        return numbers.setdefault(matching_rule(rules), len(numbers)) if rules.scope.cross_source == "remove" else None

    usual = pool(settings)
    return usual, {name: own for name in sorted(settings.sources) if (own := pool(settings.sources[name])) != usual}


def build(step: Step) -> Facts:
    """Group by scope and SHA-256."""
    usual, named = pools(step.settings)
    numbers: dict[Hashable, int] = {}
    keys = [
        (pool, name if pool is None else None) for name in step.sources.names for pool in [named.get(name or "", usual)]
    ]
    scopes = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.uint32)
    step.db.lend("source_scopes", {"source_code": np.arange(len(scopes)), "scope": scopes})
    return step.db.row("exact_groups", eval_splits=[name.lower() for name in step.settings.decontam.eval_splits])
