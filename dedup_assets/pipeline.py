"""The stages, their parents and the settings that each reads, declared once."""

import unicodedata
from collections.abc import Callable
from dataclasses import asdict, dataclass

from dedup_assets.checks.arithmetic import report_arithmetic_closes
from dedup_assets.checks.evidence import Evidence, Verdict
from dedup_assets.checks.expectations import output_meets_expectations
from dedup_assets.checks.removals import removals_are_verified
from dedup_assets.checks.splits import no_cluster_spans_splits
from dedup_assets.history.index import INDEX_RULES
from dedup_assets.job import Job, for_evaluation
from dedup_assets.matching.alphabet import RULES_VERSION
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
from dedup_assets.stages.step import Step
from dedup_assets.store.files import fingerprint
from dedup_assets.store.stage_files import Facts

INPUTS, REPORT, PUBLISHED = "snapshot_inputs", "run_report", "published_snapshot"


@dataclass(frozen=True)
class Stage:
    """`reads` gives, as JSON values, what the stage takes from the job. Raise `version` when its output changes."""

    name: str
    description: str
    parents: tuple[str, ...]
    build: Callable[[Step], Facts]
    reads: Callable[[Job], object]
    version: int = 1


def _per_source(job: Job, read: Callable[[Rules], object]) -> object:
    """Read the top-level rules, and those of each source where they differ."""
    usual = read(job.settings)
    return [usual, {name: own for name, rules in job.settings.sources.items() if (own := read(rules)) != usual}]


def _tables(job: Job, *names: str) -> object:
    return _per_source(job, lambda rules: rules.model_dump(mode="json", include=set(names)))


def _stage(module: object, parents: tuple[str, ...], reads: Callable[[Job], object], version: int = 1) -> Stage:
    about = vars(module)
    return Stage(about["__name__"].rpartition(".")[2], about["__doc__"], parents, about["build"], reads, version)


_DECLARED = [
    _stage(
        snapshot_inputs,
        (),
        lambda job: [
            job.inputs.stated.files,
            job.settings.columns.model_dump(),
            job.settings.input.model_dump(),
            job.forgotten.model_dump()["requests"],
        ],
    ),
    _stage(
        normalized_text,
        (INPUTS,),
        lambda job: [RULES_VERSION, unicodedata.unidata_version, _per_source(job, lambda rules: view_of(rules).name)],
    ),
    _stage(snapshot_index, ("normalized_text",), lambda job: INDEX_RULES),
    _stage(
        exact_groups,
        ("normalized_text",),
        lambda job: [
            exact_groups.pools(job.settings),
            _tables(job, "keep", "scope"),
            job.settings.decontam.eval_splits,
            job.pins,
        ],
        2,
    ),
    _stage(
        boilerplate_marks,
        ("exact_groups",),
        lambda job: _per_source(job, lambda rules: (own := boilerplate_marks.recurrence(rules)) and asdict(own)),
    ),
    _stage(
        snapshot_links,
        ("boilerplate_marks", "snapshot_index"),
        lambda job: job.neighbours.kept and [job.neighbours.kept, _tables(job, "near", "scope")],
    ),
    _stage(candidates, ("boilerplate_marks", "snapshot_index", "snapshot_links"), lambda job: _tables(job, "near")),
    _stage(verified_clusters, ("candidates",), lambda job: None),
    _stage(
        containment_candidates,
        ("boilerplate_marks",),
        lambda job: _per_source(job, lambda rules: repr(containment_candidates.rule_of(rules))),
        3,
    ),
    _stage(
        containment_links, ("verified_clusters", "containment_candidates"), lambda job: _tables(job, "containment"), 2
    ),
    _stage(embeddings, ("containment_links",), lambda job: _per_source(job, lambda rules: revision_of(job, rules))),
    _stage(semantic_clusters, ("embeddings",), lambda job: _tables(job, "semantic")),
    _stage(survivors, ("semantic_clusters",), lambda job: None, 2),
    _stage(repeated_passages, ("survivors",), lambda job: _per_source(job, window_of)),
    _stage(
        evaluation_items,
        (INPUTS,),
        lambda job: [
            job.snapshot,
            job.settings.decontam.eval_splits,
            {name: delivery.stated.files for name, delivery in job.evaluation.items()},
            {name: each.columns.model_dump() for name, each in job.settings.eval.items()},
            for_evaluation(job.settings.input).model_dump(),
            job.neighbours.held_out,
        ],
    ),
    _stage(
        leak_overlaps,
        ("survivors", "evaluation_items"),
        lambda job: [
            job.settings.decontam.model_dump(include={"action", "overlap", "max_families"}),
            job.allowlist,
            sorted(job.verdicts),
        ],
    ),
    _stage(leak_neighbours, ("exact_groups", "evaluation_items"), leak_neighbours.revision),
    _stage(
        decontaminated_set,
        ("leak_overlaps", "leak_neighbours"),
        lambda job: [
            job.settings.decontam.model_dump(mode="json"),
            job.verdicts,
            job.output.verdicts.round(job.snapshot),
        ],
        2,
    ),
    _stage(splits, ("decontaminated_set",), lambda job: job.settings.split.model_dump(mode="json")),
    _stage(edited_text, ("decontaminated_set",), lambda job: _tables(job, "boilerplate", "passages")),
    _stage(
        run_report,
        ("edited_text", "repeated_passages", "splits"),
        lambda job: [job.settings.stated(), job.inputs.stated.skipped],
    ),
]
STAGES = {stage.name: stage for stage in _DECLARED}

CHECKS: dict[str, Callable[[Evidence], Verdict]] = {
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


def fingerprints(job: Job) -> dict[str, str]:
    """Name each stage's result before it is made."""
    found: dict[str, str] = {}
    for stage in _DECLARED:
        found[stage.name] = fingerprint(
            stage.name, stage.version, [found[parent] for parent in stage.parents], stage.reads(job)
        )
    return found | {PUBLISHED: fingerprint(found[REPORT], job.inputs.stated.patterns, job.split_lasts)}


def is_current(job: Job) -> bool:
    """Tell whether the published result is what the job would make, and is undamaged."""
    previous = job.previous
    return previous is not None and previous.manifest.fingerprints == fingerprints(job) and not previous.damaged_files()
