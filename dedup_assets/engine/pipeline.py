"""The stages, their parents and the settings that each reads, declared once."""

import unicodedata
from collections.abc import Callable
from dataclasses import asdict, dataclass

from dedup_assets.checks.arithmetic import report_arithmetic_closes
from dedup_assets.checks.evidence import CheckResult, Evidence
from dedup_assets.checks.expectations import output_meets_expectations
from dedup_assets.checks.removals import removals_are_verified
from dedup_assets.checks.splits import no_cluster_spans_splits
from dedup_assets.corpus.stored_index import INDEX_RULES
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.plan import Plan, for_evaluation
from dedup_assets.settings import Rules
from dedup_assets.stages import (
    boilerplate_marks,
    candidates,
    containment_candidates,
    containment_links,
    decontaminated_set,
    edited_text,
    embeddings,
    evaluation_items,
    exact_groups,
    leak_neighbours,
    leak_overlaps,
    normalized_text,
    repeated_passages,
    run_report,
    semantic_clusters,
    snapshot_index,
    snapshot_inputs,
    snapshot_links,
    splits,
    survivors,
    verified_clusters,
)
from dedup_assets.stages.meaning import revision_of
from dedup_assets.stages.sources import view_of, window_of
from dedup_assets.store.files import fingerprint
from dedup_assets.store.stage_files import Facts
from dedup_assets.text.normalization import RULES_VERSION

INPUTS, REPORT, PUBLISHED = "snapshot_inputs", "run_report", "published_snapshot"


@dataclass(frozen=True)
class Stage:
    """`reads` gives, as JSON values, what the stage takes from the job. Raise `version` when its output changes."""

    name: str
    description: str
    parents: tuple[str, ...]
    build: Callable[[StageContext], Facts]
    reads: Callable[[Plan], object]
    version: int = 1


def _per_source(plan: Plan, read: Callable[[Rules], object]) -> object:
    """Read the top-level rules, and those of each source where they differ."""
    usual = read(plan.settings)
    return [usual, {name: own for name, rules in plan.settings.sources.items() if (own := read(rules)) != usual}]


def _tables(plan: Plan, *names: str) -> object:
    return _per_source(plan, lambda rules: rules.model_dump(mode="json", include=set(names)))


def _stage(module: object, parents: tuple[str, ...], reads: Callable[[Plan], object], version: int = 1) -> Stage:
    about = vars(module)
    return Stage(about["__name__"].rpartition(".")[2], about["__doc__"], parents, about["build"], reads, version)


_DECLARED = [
    _stage(
        snapshot_inputs,
        (),
        lambda plan: [
            plan.inputs.stated.files,
            plan.settings.columns.model_dump(),
            plan.settings.input.model_dump(),
            plan.forgotten.model_dump()["requests"],
        ],
    ),
    _stage(
        normalized_text,
        (INPUTS,),
        lambda plan: [RULES_VERSION, unicodedata.unidata_version, _per_source(plan, lambda rules: view_of(rules).name)],
    ),
    _stage(snapshot_index, ("normalized_text",), lambda plan: INDEX_RULES),
    _stage(
        exact_groups,
        ("normalized_text",),
        lambda plan: [
            exact_groups.pools(plan.settings),
            _tables(plan, "keep", "scope"),
            plan.settings.decontam.eval_splits,
            plan.pins,
        ],
        2,
    ),
    _stage(
        boilerplate_marks,
        ("exact_groups",),
        lambda plan: _per_source(plan, lambda rules: (own := boilerplate_marks.recurrence(rules)) and asdict(own)),
    ),
    _stage(
        snapshot_links,
        ("boilerplate_marks", "snapshot_index"),
        lambda plan: plan.neighbours.kept and [plan.neighbours.kept, _tables(plan, "near", "scope")],
    ),
    _stage(candidates, ("boilerplate_marks", "snapshot_index", "snapshot_links"), lambda plan: _tables(plan, "near")),
    _stage(verified_clusters, ("candidates",), lambda plan: None),
    _stage(
        containment_candidates,
        ("boilerplate_marks",),
        lambda plan: _per_source(plan, lambda rules: repr(containment_candidates.rule_of(rules))),
        3,
    ),
    _stage(
        containment_links, ("verified_clusters", "containment_candidates"), lambda plan: _tables(plan, "containment"), 2
    ),
    _stage(embeddings, ("containment_links",), lambda plan: _per_source(plan, lambda rules: revision_of(plan, rules))),
    _stage(semantic_clusters, ("embeddings",), lambda plan: _tables(plan, "semantic")),
    _stage(survivors, ("semantic_clusters",), lambda plan: None, 2),
    _stage(repeated_passages, ("survivors",), lambda plan: _per_source(plan, window_of)),
    _stage(
        evaluation_items,
        (INPUTS,),
        lambda plan: [
            plan.snapshot,
            plan.settings.decontam.eval_splits,
            {name: delivery.stated.files for name, delivery in plan.evaluation.items()},
            {name: each.columns.model_dump() for name, each in plan.settings.eval.items()},
            for_evaluation(plan.settings.input).model_dump(),
            plan.neighbours.held_out,
        ],
    ),
    _stage(
        leak_overlaps,
        ("survivors", "evaluation_items"),
        lambda plan: [
            plan.settings.decontam.model_dump(include={"action", "overlap", "max_families"}),
            plan.allowlist,
            sorted(plan.verdicts),
        ],
    ),
    _stage(leak_neighbours, ("exact_groups", "evaluation_items"), leak_neighbours.revision),
    _stage(
        decontaminated_set,
        ("leak_overlaps", "leak_neighbours"),
        lambda plan: [
            plan.settings.decontam.model_dump(mode="json"),
            plan.verdicts,
            plan.output.verdicts.round(plan.snapshot),
        ],
        2,
    ),
    _stage(splits, ("decontaminated_set",), lambda plan: plan.settings.split.model_dump(mode="json")),
    _stage(edited_text, ("decontaminated_set",), lambda plan: _tables(plan, "boilerplate", "passages")),
    _stage(
        run_report,
        ("edited_text", "repeated_passages", "splits"),
        lambda plan: [plan.settings.stated(), plan.inputs.stated.skipped],
    ),
]
STAGES = {stage.name: stage for stage in _DECLARED}

CHECKS: dict[str, Callable[[Evidence], CheckResult]] = {
    check.__name__: check
    for check in (report_arithmetic_closes, no_cluster_spans_splits, removals_are_verified, output_meets_expectations)
}
CHECKS_READ = ("boilerplate_marks", "snapshot_index", "evaluation_items")


def lineage(*names: str) -> list[str]:
    """List stages with all their ancestors, parents first."""
    wanted = set(names)
    for stage in reversed(_DECLARED):
        if stage.name in wanted:
            wanted.update(stage.parents)
    return [name for name in STAGES if name in wanted]


def fingerprints(plan: Plan) -> dict[str, str]:
    """Name each stage's result before it is made."""
    found: dict[str, str] = {}
    for stage in _DECLARED:
        found[stage.name] = fingerprint(
            stage.name, stage.version, [found[parent] for parent in stage.parents], stage.reads(plan)
        )
    return found | {PUBLISHED: fingerprint(found[REPORT], plan.inputs.stated.patterns, plan.split_lasts)}


def is_current(plan: Plan) -> bool:
    """Tell whether the published result is what the job would make, and is undamaged."""
    previous = plan.previous
    return (
        previous is not None and previous.manifest.fingerprints == fingerprints(plan) and not previous.damaged_files()
    )
