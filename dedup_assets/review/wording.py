"""Words that the summary, the report and the card share."""

from collections.abc import Mapping
from typing import Any

from dedup_assets.rules.pair_rule import PairRule
from dedup_assets.rules.removals import REMOVALS
from dedup_assets.settings import Rules, Settings

REMOVAL_LABELS = {removal.report_key: removal.label for removal in REMOVALS}

_LAYERS = {"copies": "copies", "overlap": "13-grams and whole fields", "semantic": "paraphrases"}
_DONE = {"remove": "removed", "flag": "only linked"}
_NAMES_SHOWN = 5


def leak_layers(search: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """Name the forms of leak that were looked for, and those that were not."""
    searched = [label for name, label in _LAYERS.items() if name in search["layers"]]
    return searched, [label for label in _LAYERS.values() if label not in searched]


def rules_in_words(report: Mapping[str, Any]) -> list[str]:
    """Return a paragraph for each set of rules that some record had. Of several, each names its sources."""
    settings = Settings.model_validate(report["settings"])
    usual = _in_words(settings)
    sources: dict[str, list[str]] = {}
    for name in (each["source"] for each in report["sources"]):
        own = _in_words(settings.sources[name]) if name in settings.sources else usual
        sources.setdefault(own, []).append(name or "(none)")
    if len(sources) == 1:
        return list(sources)
    return [
        f"{', '.join(names[:_NAMES_SHOWN])}{' and others' if len(names) > _NAMES_SHOWN else ''}: {words}"
        for words, names in sources.items()
    ]


def _in_words(rules: Rules) -> str:
    near = rules.near
    sentences = ["Near copies are not looked for."]
    if near.action != "off":
        test = f"a Jaccard similarity of {near.threshold} or more on {near.shingle}"
        sentences = [f"Near copies ({test}) are {_DONE[near.action]}."]
    if rules.containment.action != "off":
        done = _DONE[rules.containment.action]
        sentences.append(f"A record with {rules.containment.threshold:.0%} of its text inside another is {done}.")
    if tests := PairRule.of(rules, "remove").second_tests(structured=False):
        sentences.append(f"A removal must also pass {', '.join(test.setting for test in tests)}.")
    return " ".join([*sentences, f"Who stays: {', then '.join(rules.keep.order)}."])
