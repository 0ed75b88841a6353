"""no_cluster_spans_splits"""

import glob
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.checks.evidence import CheckResult, Evidence
from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.engine.context import numbers
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.collection import Collection
from dedup_assets.stages.leak_copies import find_copies
from dedup_assets.stages.leak_overlaps import counted, fields_of, items_of, short_items
from dedup_assets.stages.outputs import kept_schema
from dedup_assets.stages.split_groups import copies_across, entity_ties
from dedup_assets.stages.splits import NAMES, TRAIN, given_sides, known_days
from dedup_assets.store.published import ALLOWLIST
from dedup_assets.store.records import open_parquet, read_table
from dedup_assets.store.texts import record_texts


def no_cluster_spans_splits(evidence: Evidence) -> CheckResult:
    """Evaluation records are kept, no kept training record leaks an item, and no group spans two splits."""
    made = _made_splits(evidence) if evidence.step.settings.split.asked else None
    if made and not made.passed:
        return made
    verdict = _evaluation(evidence)
    return replace(verdict, finding=f"{verdict.finding}; {made.finding}") if made else verdict


def _evaluation(evidence: Evidence) -> CheckResult:
    step = evidence.step
    items = step.before["evaluation_items"].facts["items"]
    if not items:
        return CheckResult(True, "there are no evaluation items to leak")
    evidence.show_decisions()
    found = step.db.row("checks/splits")
    faults = {
        "evaluation records that were removed": found["removed"],
        "clusters with training and evaluation records": found["spanning"],
    }
    if any(faults.values()):
        return CheckResult.of(faults, "")
    # A result is held to the layers that made it.
    with_overlap = "overlap" in evidence.report.get("decontamination", {}).get("layers", [])
    training = evidence.claims.kept & ~step.flags("is_evaluation") & ~step.flags("is_empty")
    kept = step.in_rank_order(step.flagged(step.column("exact_groups", "first_copy")[training]))
    pairs = pl.DataFrame(find_copies(step, kept)).select("record", "item")
    if with_overlap:
        pairs = pl.concat([pairs, _overlaps(evidence, kept)])
        step.db.register("probed", pairs.to_arrow())
        step.db.register("probed_items", items_of(step).drop_columns("text").append_column("item", [np.arange(items)]))
        step.db.register(
            "written_leaks", read_table(evidence.folder / "leaks", ["eval_set", "eval_id", "train_id", "verdict"])
        )
        pairs = pl.DataFrame(step.db.run("checks/uncleared"))
    how = "copies or overlaps" if with_overlap else "is a copy of"
    verdict = CheckResult.of(
        {"kept training texts that leak evaluation items": pairs["record"].n_unique()},
        f"none of {len(kept):,} kept texts {how} any of {items:,} items",
    )
    return replace(verdict, blocking=step.settings.decontam.action in ("remove", "cut"))


def _overlaps(evidence: Evidence, kept: Numbers) -> pl.DataFrame:
    """Where leaks are cut out, a record that had one is searched again as it was written to kept/."""
    step, path = evidence.step, evidence.folder / ALLOWLIST
    allowlist = path.read_text(encoding="utf-8") if path.exists() else ""
    search = counted(step, allowlist, numbers(step.db.run("checks/families")["family"])[step.distinct])
    in_full = np.full(len(step.records), step.settings.decontam.action != "flag")
    found = search.overlaps(step.collection(FIXED_VIEW), kept, in_full, step.workers)[0]
    if step.settings.decontam.action == "cut" and len(found) and step.records.editable:
        cut = np.unique(found["record"].to_numpy())
        written = Collection.of_texts(_kept_texts(evidence, cut), FIXED_VIEW, step.folder, step.workers)
        found = search.overlaps(written, np.arange(len(cut)), in_full, step.workers)[0]
        found = found.with_columns(record=cut[found["record"].to_numpy()])
    short = pl.DataFrame(short_items(step, allowlist, kept))
    fields = pl.concat([each.select(pl.col("record", "field").cast(pl.UInt32)) for each in (found, short)])
    return fields.join(fields_of(step).owners, on="field").select("record", "item")


def _kept_texts(evidence: Evidence, records: Numbers) -> pa.Array:
    step, first, pieces = evidence.step, 0, []
    rows = evidence.claims.kept.cumsum()[records] - 1
    stored = step.records.schema
    names = list({kept_schema(stored).names[stored.names.index(shard.text[0])] for shard in step.records.shards})
    for path in sorted((evidence.folder / "kept").glob("*.parquet")):
        with open_parquet(path) as file:
            own = rows[(first <= rows) & (rows < first + file.metadata.num_rows)] - first
            if len(own):  # files can have their text under different names, and the others are then empty
                pieces.append(record_texts(file.read(names), names).take(own).cast(pa.large_string()))
            first += file.metadata.num_rows
    return pa.concat_arrays(pieces)


def _made_splits(evidence: Evidence) -> CheckResult:
    step, wanted = evidence.step, evidence.step.settings.split
    evidence.show_decisions()
    found = step.db.row("checks/made_splits", snapshot=step.plan.snapshot, folder=glob.escape(str(evidence.folder)))
    if found["misplaced"]:
        return CheckResult.of({"records without their own split": found["misplaced"]}, "")
    sides = (
        pl.Series(read_table(evidence.folder / "splits", ["split"])[0])
        .replace_strict(NAMES, range(len(NAMES)))
        .to_numpy(writable=True)
    )
    ties, training = entity_ties(step), sides == TRAIN
    return CheckResult.of(
        {
            "clusters or families in several splits": found["spanning"],
            "links between splits": found["crossing"],
            "records apart from others of their entity": int((sides[ties[:, 0]] != sides[ties[:, 1]]).sum()),
            "near copies on opposite sides": len(copies_across(step, sides)),
            "evaluation records in training": int((given_sides(step)[training] != TRAIN).sum()),
            "training records from after the date": bool(wanted.after)
            and int((known_days(step)[training] >= wanted.first_day).sum()),
        },
        "no cluster, link, entity or near copy spans the splits",
    )
