"""The rules that were in force, in words."""

from collections.abc import Mapping
from typing import Any

from dedup_assets.rules.second_tests import SecondTests
from dedup_assets.settings import Rules, Settings

_DONE = {"remove": "removed", "flag": "only linked"}
_NAMES_SHOWN = 5


def rules_in_words(report: Mapping[str, Any]) -> list[str]:
    """Return a paragraph for each set of rules that some record had. Of several, each names its sources."""
    settings, sources = Settings.model_validate(report["settings"]), dict[str, list[str]]()
    usual = _in_words(settings)
    for name in (each["source"] for each in report["sources"]):
        own = _in_words(settings.sources[name]) if name in settings.sources else usual
        sources.setdefault(own, []).append(name or "(none)")
    return [
        f"{', '.join(names[:_NAMES_SHOWN])}{' and others' * (len(names) > _NAMES_SHOWN)}: " * (len(sources) > 1) + words
        for words, names in sources.items()
    ]


def _in_words(rules: Rules) -> str:
    near, inside = rules.near, rules.containment
    test = f"a Jaccard similarity of {near.threshold} or more on {near.shingle}"
    sentences = [
        "Near copies are not looked for." if near.action == "off" else f"Near copies ({test}) are {_DONE[near.action]}."
    ]
    if inside.action != "off":
        sentences.append(f"A record with {inside.threshold:.0%} of its text inside another is {_DONE[inside.action]}.")
    if tests := SecondTests(rules, structured=False).asked:
        sentences.append(f"A removal must also pass {', '.join(tests)}.")
    return " ".join([*sentences, f"Who stays: {', then '.join(rules.keep.order)}."])
