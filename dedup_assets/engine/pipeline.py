"""Stages and checks as they are declared, and the graph that they form."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from dedup_assets.engine.context import StageContext
from dedup_assets.engine.plan import Plan
from dedup_assets.store.files import fingerprint
from dedup_assets.store.published import Published
from dedup_assets.store.run_record import CheckResult
from dedup_assets.store.stage_files import Facts
from dedup_assets.store.user_store import UserStore

INPUTS, REPORT, PUBLISHED = "snapshot_inputs", "run_report", "published_snapshot"
CHECK_PARENTS = ("boilerplate_marks", "snapshot_index", "evaluation_items")  # none of them decides a removal

Build = Callable[[StageContext], Facts]
Check = Callable[[StageContext], CheckResult]  # the context's folder holds the outputs under test
Publish = Callable[[StageContext, Mapping[str, CheckResult], UserStore], Published]


@dataclass(frozen=True)
class Stage:
    """`build` writes a table of the stage's name, and returns its counts."""

    name: str
    description: str
    parents: Sequence[str]
    reads: Callable[[Plan], object]
    version: int
    build: Build


def stage(
    *parents: str, reads: Callable[[Plan], object] = lambda _: None, version: int = 1
) -> Callable[[Build], Stage]:
    """Declare a module's `build` as the stage of that module's name.

    `reads` gives, as JSON values, all that it takes from the plan. Raise `version` when its output changes.
    """

    def declare(build: Build) -> Stage:
        module = sys.modules[build.__module__]
        return Stage(module.__name__.rpartition(".")[2], module.__doc__ or "", parents, reads, version, build)

    return declare


class Pipeline:
    """`stages` has parents first. The checks run on the report, and `publish` follows them."""

    def __init__(self, stages: Iterable[Stage], checks: Iterable[Check], publish: Publish) -> None:
        by_name = {each.name: each for each in stages}
        order = TopologicalSorter({name: each.parents for name, each in by_name.items()}).static_order()
        self.stages = {name: by_name[name] for name in order}
        self.checks = {check.__name__: check for check in checks}
        self.publish = publish

    def lineage(self, *names: str) -> list[str]:
        """List stages with all their ancestors, parents first."""
        wanted = set(names)
        for each in reversed(self.stages.values()):
            if each.name in wanted:
                wanted.update(each.parents)
        return [name for name in self.stages if name in wanted]

    def fingerprints(self, plan: Plan) -> dict[str, str]:
        """Name each stage's result before it is made."""
        found: dict[str, str] = {}
        for name, each in self.stages.items():
            found[name] = fingerprint(name, each.version, [found[parent] for parent in each.parents], each.reads(plan))
        return found | {PUBLISHED: fingerprint(found[REPORT], plan.inputs.stated.patterns, plan.split_lasts)}

    def is_current(self, plan: Plan) -> bool:
        """Tell whether the published result is what the plan would make, and is undamaged."""
        if plan.previous is None:
            return False
        return plan.previous.manifest.fingerprints == self.fingerprints(plan) and not plan.previous.damaged_files()
