"""The few lines that close a run."""

from collections.abc import Mapping
from typing import Any

from dedup_assets.checks.evidence import CheckResult
from dedup_assets.errors import counted
from dedup_assets.review import LAYERS, REMOVALS

_LINKS = {
    "within_scopes": "within a source",
    "paraphrases": "paraphrases",
    "across_scopes": "across scopes",
    "contained": "inside another record",
    "across_snapshots": "to earlier snapshots",
}
_SPLIT_NOTES = {
    "moved": "earlier records left training with their groups",
    "without_time": "records have no time, and count as the earliest",
}


def summarize(report: Mapping[str, Any], verdicts: Mapping[str, CheckResult]) -> str:
    """Say which columns were used, what went, and what deserves a second look."""
    columns = [f"{role}={'|'.join(names)}" if names else f"no {role}" for role, names in report["columns"].items()]
    against = ", ".join(report["decontaminated_against"])
    shown = {"exact_removed", "near_dup_removed", *["decontam_removed"] * bool(against)}
    labels = REMOVALS | {"decontam_removed": f"{REMOVALS['decontam_removed']} (against {against})"}
    files = len(report["input_files"])
    rows = [(f"{report['input_records']:,}", f"records in {counted(files, 'file')}")]
    rows += [(f"{-report[key]:,}", label) for key, label in labels.items() if report[key] or key in shown]
    rows += [(f"{report['output_records']:,}", "kept")]
    width = max(len(count) for count, _ in rows)
    lines = [f"Columns: {', '.join(columns)}", *(f"  {count:>{width}}  {label}" for count, label in rows)]
    if links := [f"{report['links'][key]:,} {label}" for key, label in _LINKS.items() if report["links"].get(key)]:
        lines.append(f"Linked and kept: {', '.join(links)}")
    if report["edited_records"]:
        for_leaks = f", {cut:,} of them for leaks" if (cut := report["decontamination"]["cut_records"]) else ""
        lines.append(
            f"Cut: {report['edited_characters']:,} characters from {report['edited_records']:,} records{for_leaks}"
        )
    lines += _search(report["decontamination"])
    if splits := report["splits"]:
        sizes = (f"{splits[name]:,} {name}" for name in ("train", "validation", "test") if splits[name])
        lines.append(f"Split: {', '.join(sizes)}, in {splits['groups']:,} groups of up to {splits['largest_group']:,}")
        lines += [f"  {splits[key]:,} {label}" for key, label in _SPLIT_NOTES.items() if splits[key]]
    lines += report["notes"]
    lines += [f"Warning from {name}: {verdict.finding}." for name, verdict in verdicts.items() if not verdict.passed]
    if verdicts:
        lines.append(f"Checks passed: {sum(verdict.passed for verdict in verdicts.values())} of {len(verdicts)}")
    return "\n".join(lines)


def _search(search: Mapping[str, Any]) -> list[str]:
    """Say what was looked for, so that "no leak" claims no more than that."""
    if not search["sets"]:
        return []
    ran, skipped = (
        [label for name, label in LAYERS.items() if (name in search["layers"]) == did] for did in (True, False)
    )
    judged = f" Judged: {search['judged_pairs']:,} pairs." * ("judge" in search["layers"])
    lines = [
        f"Searched for leaks as {', '.join(ran)}" + f"; not as {' or '.join(skipped)}" * bool(skipped) + f".{judged}"
    ]
    for each in search["sets"]:
        share = f"{each['leaked_items']:,} of {each['items']:,} items leaked ({each['contaminated_share']:.1%})"
        lines.append(f"  {each['name']}: {share}" + f", {each['undecided']:,} undecided" * bool(each["undecided"]))
    return lines
