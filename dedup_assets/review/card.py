"""A dataset card: how the records were chosen, for whoever receives them."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from dedup_assets.review import LAYERS, REMOVALS
from dedup_assets.review.rules_in_words import rules_in_words

_SOURCES_SHOWN = 100


def dataset_card(
    report: Mapping[str, Any], files: Mapping[str, tuple[str, int]], everything: bool, guarded: bool
) -> str:
    """Return Markdown. `files` gives each split's file and rows."""
    splits = [{"split": split, "path": name} for split, (name, _) in files.items()]
    total, settings = report["input_records"], report["settings"]
    what = "Every input record, with its decision. Filter on `kept` to apply them" if everything else "The kept records"
    sources = sorted(report["sources"], key=lambda each: -each["input_records"])[:_SOURCES_SHOWN]
    lines = [
        f"---\nconfigs: {json.dumps([{'config_name': 'default', 'data_files': splits}])}\n---",
        f"# {_text(report['snapshot'])}",
        f"{what}. Made by dedup, run `{report['run_id']}`.",
        "Each removed duplicate was verified against the record that stays.",
        *["A cell that a spreadsheet would take for a formula has an apostrophe put before it."] * guarded,
        _table(["File", "Rows"], files.values()),
        "## Duplicate rates",
        _table(
            ["", "Records", "Share"],
            [
                ("Input", total, ""),
                *((label.capitalize(), report[key], report[key] / total) for key, label in REMOVALS.items()),
                ("Kept", report["output_records"], report["output_records"] / total),
            ],
        ),
        _table(
            ["Source", "Input", "Kept", "Duplicate rate"],
            [
                (each["source"] or "(none)", each["input_records"], each["output_records"], each["duplicate_rate"])
                for each in sources
            ],
        ),
        "## Decontamination",
        *_decontamination(report),
        "## Rules",
        *map(_text, rules_in_words(report)),
        *[f"Text was cut from {report['edited_records']:,} kept records, also here."] * bool(report["edited_records"]),
        *[f"Paraphrases: {_text(json.dumps(report['semantic']))}."] * bool(report["semantic"]["model"]),
        "Text was compared after these rules:",
        "\n".join(f"- {rule}" for rule in report["normalization"]["rules"]),
        "## Parameters",
        "\n".join(f"    {line}" for line in json.dumps(_shareable(settings), indent=2, ensure_ascii=False).split("\n")),
    ]
    return "\n\n".join(lines) + "\n"


def _decontamination(report: Mapping[str, Any]) -> list[str]:
    search = report.get("decontamination") or {"layers": ["copies"], "sets": []}
    if not report["decontaminated_against"]:
        return ["The records were not checked against any evaluation set."]
    ran, skipped = (
        [label for key, label in LAYERS.items() if (key in search["layers"]) == did] for did in (True, False)
    )
    stayed = report["leaked_records"] - report["decontam_removed"] - search.get("cut_records", 0)
    return [
        f"Checked against {_text(', '.join(report['decontaminated_against']))} for {', '.join(ran)}"
        + f", and not for {' or '.join(skipped)}" * bool(skipped)
        + "."
        + " Some leaking records were only flagged, and are still here."
        * (stayed > 0 and report["settings"]["decontam"]["action"] != "cut"),
        _table(
            ["Set", "Items", "Leaked", "Share"],
            [
                (each["name"], each["items"], each["leaked_items"], each["contaminated_share"])
                for each in search["sets"]
            ],
        ),
    ]


def _shareable(value: Any) -> Any:
    """Leave out the unset settings, and the folders and addresses of this machine."""
    if isinstance(value, Mapping):
        return {key: _shareable(own) for key, own in value.items() if own not in (None, [], {}) and key != "url"}
    return value.rpartition("/")[2] if isinstance(value, str) and re.match(r"/|\w+://", value) else value


def _text(value: str) -> str:
    """Escape a user's words, so that they are never markup."""
    return re.sub(r"[^\w ,.:()%?-]|_(?!\w)|(?<!\w)_", lambda found: f"&#{ord(found[0])};", value)


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    def cell(value: object) -> str:
        return (
            f"{value:,}"
            if isinstance(value, int)
            else f"{value:.1%}"
            if isinstance(value, float)
            else _text(str(value))
        )

    return "\n".join(
        f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *(map(cell, row) for row in rows))
    )
