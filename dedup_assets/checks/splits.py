"""no_cluster_spans_splits"""

from dataclasses import replace

from dedup_assets.checks.evidence import Evidence, Verdict
from dedup_assets.stages.decontaminated_set import find_leaks
from dedup_assets.stages.step import numbers


def no_cluster_spans_splits(evidence: Evidence) -> Verdict:
    """Every evaluation record is kept, and no kept training record is a copy of an evaluation item."""
    step = evidence.step
    items = step.before["evaluation_items"].facts["items"]
    if not items:
        return Verdict(True, "there are no evaluation items to leak")
    evidence.load_decisions()
    found = step.db.row("checks/splits")
    faults = {
        "evaluation records that were removed": found["removed"],
        "clusters with training and evaluation records": found["spanning"],
    }
    if any(faults.values()):
        return Verdict.of(faults, "")
    kept = numbers(step.db.run("checks/kept_texts")["record"])
    leaking = len(find_leaks(step, kept)["record"].unique())
    verdict = Verdict.of(
        {"kept training texts that are copies of evaluation items": leaking},
        f"none of {len(kept):,} kept texts is a copy of any of {items:,} items",
    )
    return replace(verdict, blocking=step.settings.decontam.action == "remove")
