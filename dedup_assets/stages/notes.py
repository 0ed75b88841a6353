"""What a reader of the counts should be told: surprises, and their likely causes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dedup_assets.engine.context import StageContext
from dedup_assets.errors import counted
from dedup_assets.matching.bands import WANTED_RECALL, candidate_probability
from dedup_assets.stages.decontamination_report import notes_on_search
from dedup_assets.stages.meaning import calibration_of, revision_of

_NEARLY_ALL = 0.9
_NAMES_SHOWN = 3


def notes(step: StageContext, report: dict[str, Any]) -> list[str]:
    """Return the notes, as sentences."""
    removed = report["input_records"] - report["output_records"]
    extreme = [] if removed or report["edited_records"] else [_why_nothing(step, report)]
    if removed >= _NEARLY_ALL * report["input_records"]:
        extreme = [_why_so_many(step, report)]
    return [*extreme, *_on_input(step, report), *_on_matching(step, report), *notes_on_search(step, report)]


def _why_nothing(step: StageContext, report: dict[str, Any]) -> str:
    near, total = step.settings.near, report["input_records"]
    short = int(np.count_nonzero(step.column("normalized_text", "tokens") < near.min_tokens))
    links = report["links"]
    empty, held_out = report["empty_records"], report["evaluation_records"]
    scopes, snapshots = links["across_scopes"], links["across_snapshots"]
    causes = {
        f"{empty:,} records have no text (check columns.text)": 2 * empty > total + report["files_without_text"],
        f"{held_out:,} records are evaluation records, which always stay": 2 * held_out > total,
        f"{short:,} records have under {near.min_tokens} tokens and match only exactly (near.min_tokens)": 2 * short
        > total,
        f"copies in another source or scope are only linked ({scopes:,}; scope.*)": scopes > 0,
        f"copies in an earlier snapshot are only linked ({snapshots:,}; scope.cross_snapshot)": snapshots > 0,
        f"records inside a longer one are only linked ({links['contained']:,})": links["contained"] > 0,
        f"near copies that a rule spares are only linked ({links['within_scopes']:,})": links["within_scopes"] > 0,
        f"paraphrases are only linked ({links['paraphrases']:,})": links["paraphrases"] > 0,
        "the rules do not remove near copies": bool(
            step.sources.where(lambda rules: rules.near.action != "remove").any()
        ),
    }
    usual = "no two records of a source are the same, or as similar as near.threshold asks"
    usual += ", or confirmed as paraphrases" * bool(step.before["embeddings"].facts["embedded_texts"])
    return f"Nothing was removed: {'; '.join(cause for cause, holds in causes.items() if holds) or usual}."


def _why_so_many(step: StageContext, report: dict[str, Any]) -> str:
    causes = {
        "exact_removed": f"have the same text as another. Check that {_some(report['columns']['text'])} is the text",
        "near_dup_removed": "are near copies, as letters from one template are. To keep them, set near.action=off",
        "containment_removed": "lie inside longer ones",
        "semantic_removed": "say the same as another, by the calibration",
        "earlier_snapshot_removed": "are copies of records in earlier snapshots",
        "decontam_removed": "leak evaluation items. Check that the evaluation sets are not the training data",
    }
    key = max(causes, key=report.__getitem__)
    largest = step.before["decontaminated_set"].facts["largest_copy_count"]
    return f"Nearly everything was removed: {report[key]:,} records {causes[key]}." + (
        f" One kept record stands for {largest:,}." if largest > 1 else ""
    )


def _on_input(step: StageContext, report: dict[str, Any]) -> Iterator[str]:
    inputs = step.before["snapshot_inputs"].facts
    if report["skipped_files"]:
        yield f"Not read (see input.formats): {_some(report['skipped_files'])}."
    if report["files_without_text"]:
        yield f"Files or messages without text, which match only by their bytes: {report['files_without_text']:,}."
    if blank := report["empty_records"] - report["files_without_text"]:
        yield f"Rows without text, which all stay: {blank:,}."
    if report["rejected_records"]:
        rows, files = report["rejected_records"] - report["rejected_files"], report["rejected_files"]
        yield f"Set aside in rejected/, and not counted here: {counted(rows, 'row')}, {counted(files, 'file')}."
    if report["forgotten_records"]:
        yield f"Forgotten, and in none of these counts: {report['forgotten_records']:,}."
    if inputs["mixed_columns"]:
        yield f"Written as text, as their types differ between files: {_some(inputs['mixed_columns'])}."
    if len(inputs["splits"]) > 1 and not step.eval_splits:
        yield f"The splits {_some(inputs['splits'])} were all taken as training data (decontam.eval_splits)."
    if inputs["repeated_ids"]:
        yield f"Repeated ids: {inputs['repeated_ids']:,}. In the decisions they are ID#2, ID#3 and so on."
    if unused := sorted(set(step.settings.sources) - set(step.sources.names)):
        yield f"There are rules for {_some(unused)}, but no record has that source."


def _on_matching(step: StageContext, report: dict[str, Any]) -> Iterator[str]:
    near, scheme = step.settings.near, step.settings.near.scheme
    recall = candidate_probability(near.threshold, scheme.bands, scheme.rows)
    if near.action != "off" and recall < WANTED_RECALL:
        yield f"{scheme.bands} bands of {scheme.rows} rows find only {recall:.0%} of the pairs right at the threshold."
    everyone = (step.settings, *step.settings.sources.values())
    if any(each.keep.protect for each in everyone) and not step.before["exact_groups"].facts["protected_records"]:
        yield "No record meets keep.protect, so none was protected."
    if (lost := len(step.plan.pins) - report["pinned_records"]) > 0:
        yield f"Pins that fit no record, as it has changed or gone: {lost:,}."
    if "time" not in report["columns"] and any({"earliest?", "latest?"} & {*each.keep.rule} for each in everyone):
        yield "There is no time column, so the keep rule could not go by time. Name one with columns.time."
    for rules in everyone:
        if rules.semantic.action == "remove" and not calibration_of(rules, revision := revision_of(step.plan, rules)):
            other = rules.semantic.calibration
            cause = f"the calibration is for {other.revision}, not {revision}" if other else "there is no calibration"
            yield f"Paraphrases are only flagged: {cause}. Begin with: dedup sample --stage semantic"
            break
    if unreadable := step.before["embeddings"].facts["unreadable_texts"]:
        yield f"The model cannot read {unreadable:,} texts, so they have no paraphrases. Try a multilingual one."
    if report["capped_records"]:
        yield (
            f"The search was cut short for {report['capped_records']:,} records "
            "with very many look-alikes. Some may have a copy that stayed."
        )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(f'"{name}"' for name in names[:_NAMES_SHOWN]) + more
