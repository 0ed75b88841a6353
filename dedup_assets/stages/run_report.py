"""report.json, with the tables that it describes. The checks run on this stage's files."""

from copy import deepcopy
from itertools import chain
from typing import Any

import numpy as np
import xxhash

from dedup_assets.corpus.stored_index import ENTRY, FIXED_VIEW, write_entries
from dedup_assets.engine.context import StageContext
from dedup_assets.matching.bands import candidate_probability
from dedup_assets.settings import Rules
from dedup_assets.settings.profiles import merged
from dedup_assets.settings.rules import LAST_RESORT
from dedup_assets.stages.boilerplate_marks import SHOWN_CHARACTERS, excerpts
from dedup_assets.stages.decontamination_report import describe_search
from dedup_assets.stages.exhibits import Exhibits
from dedup_assets.stages.meaning import calibration_of, revision_of, threshold_of
from dedup_assets.stages.notes import notes
from dedup_assets.stages.outputs import write_outputs
from dedup_assets.stages.semantic_clusters import VECTORS
from dedup_assets.store.files import fingerprint, link_tree, write_json
from dedup_assets.store.stage_files import Facts

REMOVED_KEYS = {
    "exact": "exact_removed",
    "near": "near_dup_removed",
    "containment": "containment_removed",
    "semantic": "semantic_removed",
    "earlier_snapshot": "earlier_snapshot_removed",
    "decontam": "decontam_removed",
}
EXHIBITS = "exhibits.json"
_SAMPLED_PER_KIND = 5
_EXACT_COPIES_SEEN = 1000


def build(step: StageContext) -> Facts:
    """Write the outputs and the report."""
    step.db.register("earliest_copies", {"record": step.in_rank_order(~step.first_copies)[:_EXACT_COPIES_SEEN].copy()})
    step.db.run("decisions", snapshot=step.plan.snapshot)
    exhibits, sample = Exhibits(step), step.db.run("removed_sample", per_kind=_SAMPLED_PER_KIND).to_pylist()
    sampled = [row[key] for row in sample for key in ("record", "canonical") if row[key] is not None]
    texts = write_outputs(step, np.union1d(exhibits.records, np.array(sampled, np.int64)))
    write_json(step.folder / EXHIBITS, exhibits.describe(texts))
    if (vectors := step.before["semantic_clusters"].folder / VECTORS).exists():
        link_tree(vectors, step.folder / VECTORS)
    entries, marks = _index_entries(step), step.marks(FIXED_VIEW)
    write_entries(step.folder / "index", entries, marks, step.sources.names)
    report = _report(step) | {"removed_sample": [_shown(step, row, texts) for row in sample]}
    if not step.settings.report.text:
        report = _without_text(report)
    write_json(step.folder / "report.json", report | {"notes": notes(step, report)})
    survivors = xxhash.xxh3_128_hexdigest(entries["record"][entries["survives"]].astype(np.int64).data)
    counts = {key: report[key] for key in ("input_records", *REMOVED_KEYS.values(), "output_records")}
    return counts | {
        "kept_digest": fingerprint(
            step.fingerprints["snapshot_index"], xxhash.xxh3_128_hexdigest(marks.tobytes()), survivors
        )
    }


def _index_entries(step: StageContext) -> np.ndarray:
    """List the distinct texts in rank order, the kept ones first."""
    kept = step.kept
    texts = step.first_copies & ~step.flags("is_empty")
    records = np.concatenate([step.in_rank_order(texts & each).astype(np.uint32) for each in (kept, ~kept)])
    entries = np.empty(len(records), ENTRY)
    entries["record"], entries["source_code"] = records, step.sources.codes[records]
    entries["survives"] = (kept & ~step.flags("is_evaluation"))[records]
    return entries


def _report(step: StageContext) -> dict[str, Any]:
    facts, settings = {name: stage.facts for name, stage in step.before.items()}, step.settings
    sources = step.db.run("run_report").to_pylist()
    usual, own = (
        _in_force(step, settings.rules),
        {name: _in_force(step, rules) for name, rules in settings.sources.items()},
    )

    def total(key: str) -> int:
        return sum(source.get(key, 0) for source in sources)

    return {
        "run_id": step.fingerprints["run_report"],
        "snapshot": step.plan.snapshot,
        "input_records": facts["snapshot_inputs"]["records"],
        **{key: total(key) for key in REMOVED_KEYS.values()},
        "output_records": facts["decontaminated_set"]["output_records"],
        "kept_with_copy_count": facts["decontaminated_set"]["kept_with_copy_count"],
        "empty_records": facts["normalized_text"]["empty_records"],
        **{key: facts["snapshot_inputs"].get(key, 0) for key in ("rejected_records", "rejected_files")},
        "files_without_text": facts["exact_groups"]["files_without_text"],
        "forgotten_records": facts["snapshot_inputs"].get("forgotten_records", 0),
        "pinned_records": facts["exact_groups"]["pinned_records"],
        "evaluation_records": facts["exact_groups"]["evaluation_records"],
        "near_dup_clusters": facts["verified_clusters"]["clusters"],
        "capped_records": facts["verified_clusters"]["capped_records"],
        "containment_capped_records": facts["containment_links"]["capped_records"],
        **facts["edited_text"],
        "minhash": _minhash(settings),
        "semantic": _semantic(step, settings),
        "keep_rule": [*settings.keep.rule, LAST_RESORT],
        "boilerplate": facts["boilerplate_marks"],
        "passages": _passages(step),
        "links": step.db.row("link_counts"),
        "compared_with_snapshots": list(step.plan.neighbours.kept),
        "decontaminated_against": [] if settings.decontam.action == "off" else facts["evaluation_items"]["sets"],
        "leaked_records": facts["decontaminated_set"]["leaked_records"],
        "decontamination": describe_search(step),
        "splits": facts["splits"] or None,
        "input_files": list(step.plan.inputs.stated.files),
        "skipped_files": step.plan.inputs.stated.skipped,
        "columns": facts["snapshot_inputs"]["columns"]
        | ({"time": [time]} if (time := facts["exact_groups"]["time_column"]) else {}),
        "normalization": facts["normalized_text"]["normalization"],
        "settings": settings.stated(),
        "sources": [source | own.get(source["source"], usual) for source in sources],
        "stage_seconds": {name: stage.seconds for name, stage in step.before.items()},
    }


def _in_force(step: StageContext, rules: Rules) -> dict[str, Any]:
    return {"rule": _briefly(rules)} | ({"semantic": _semantic(step, rules)} if rules.semantic.action != "off" else {})


def _semantic(step: StageContext, rules: Rules) -> dict[str, Any]:
    semantic, revision = rules.semantic, revision_of(step.plan, rules)
    model, calibration = step.plan.models.get((semantic.model, semantic.prefix)), calibration_of(rules, revision)
    return {
        "model": revision and (semantic.column_revision or (model and f"{model.name}@{model.revision}")),
        "threshold": revision and threshold_of(rules, revision),
        "calibration_pairs": calibration and calibration.pairs,
        "precision_at_threshold": calibration and calibration.precision,
    }


def _briefly(rules: Rules) -> dict[str, Any]:
    """State a source's rule briefly: its main settings, and every other that is not the default."""
    main = {"near": {"action", "shingle", "threshold"}, "keep": {"rule"}}
    return merged(rules.model_dump(mode="json", include=main), rules.model_dump(mode="json", exclude_defaults=True))


def _passages(step: StageContext) -> dict[str, Any]:
    commonest = step.db.run("commonest_passages", shown=_SAMPLED_PER_KIND).to_pylist()
    spans = np.array([[each.pop(key) for key in ("record", "start_unit", "end_unit")] for each in commonest], np.int64)
    for each, text in zip(commonest, excerpts(step, FIXED_VIEW, spans.reshape(-1, 3)), strict=True):
        each["text"] = text
    return step.db.row("passage_counts") | {"most_repeated": commonest}


def _minhash(rules: Rules) -> dict[str, Any]:
    near, scheme = rules.near, rules.near.scheme
    similarities = sorted({*(step / 20 for step in range(1, 21)), near.threshold})
    curve = [
        {"similarity": each, "probability": round(candidate_probability(each, scheme.bands, scheme.rows), 4)}
        for each in similarities
    ]
    return {
        "shingle": near.shingle,
        "threshold": near.threshold,
        "bands": scheme.bands,
        "rows": scheme.rows,
        "verify": "exact_jaccard",
        "s_curve": curve,
    }


def _shown(step: StageContext, row: dict[str, Any], texts: dict[int, str]) -> dict[str, Any]:
    """Describe one of the least similar removals, with the start of both texts: those are the ones to doubt."""
    record, canonical = row["record"], row["canonical"]
    return {
        "id": step.ids[record].as_py(),
        "removed_by": row["removed_by"],
        "similarity": row["similarity"],
        "canonical_id": row["earlier_id"] if canonical is None else step.ids[canonical].as_py(),
        "canonical_snapshot": row["canonical_snapshot"],
        "text": texts[record][:SHOWN_CHARACTERS],
        "canonical_text": None if canonical is None else texts[canonical][:SHOWN_CHARACTERS],
    }


def _without_text(report: dict[str, Any]) -> dict[str, Any]:
    report = deepcopy(report)
    quoting = report["boilerplate"]["commonest"], report["passages"]["most_repeated"], report["removed_sample"]
    for row in chain(*quoting, report["decontamination"]["popular_fields"]):
        row |= {key: None for key in ("text", "canonical_text") if key in row}
    return report
