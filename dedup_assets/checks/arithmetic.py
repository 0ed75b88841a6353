"""report_arithmetic_closes"""

import numpy as np

from dedup_assets.checks.claims import FATES, delivered
from dedup_assets.checks.evidence import CheckResult, Evidence
from dedup_assets.stages.run_report import REMOVED_KEYS

_KEYS = ["input_records", *(REMOVED_KEYS[fate] if fate else "output_records" for fate in FATES)]


def report_arithmetic_closes(evidence: Evidence) -> CheckResult:
    """Every input record has one decision, the kept rows are those decided, and the report counts them right."""
    claims, report, tally = evidence.claims, evidence.report, evidence.claims.tally
    counts = np.column_stack([claims.fates.sum(axis=1), claims.fates])
    by_source = {
        name: {key: count for key, count in zip(_KEYS, own, strict=True) if count}
        for name, own in zip(evidence.step.sources.names, counts.tolist(), strict=True)
    }
    totals = dict(zip(_KEYS, counts.sum(axis=0).tolist(), strict=True))
    totals["kept_with_copy_count"] = int(np.count_nonzero(claims.copy_counts > 1))
    stated = {
        source.get("source"): {key: count for key, count in source.items() if key in totals and count}
        for source in report.get("sources", [])
    }
    removed = sum(count for key, count in report.items() if key.endswith("_removed"))
    copies = np.bincount(claims.removed["canonical"].to_numpy() + 1, minlength=len(claims.kept) + 1)[1:]
    copies += 1
    copies *= claims.kept
    return CheckResult.of(
        {
            **{
                f"the report has {key} {report.get(key)}, the rows {count}": report.get(key) != count
                for key, count in totals.items()
            },
            "the report's removals do not lead from its input to its output": report["input_records"] - removed
            != report["output_records"],
            "the report's figures per source differ from the rows": stated != by_source,
            "input records without their own decision": tally.misplaced,
            "decisions that are both kept and removed, or neither": tally.undecided,
            "kept/ does not hold exactly the records that were decided kept": delivered(evidence.step, evidence.folder)
            != (tally.decided_kept, tally.kept_digest),
            "copy counts that differ from the number of records removed in their favour": int(
                np.count_nonzero(copies != claims.copy_counts)
            ),
        },
        f"{totals['input_records']:,} in, {removed:,} removed, {totals['output_records']:,} out",
    )
