"""Sources and their rules. Work is grouped by distinct rule, never by source: there can be thousands of sources."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dedup_assets.kernels.jit import Flags, Numbers, Scores
from dedup_assets.kernels.overlap import Test
from dedup_assets.settings import Rules, Settings
from dedup_assets.text.view import View


def view_of(rules: Rules) -> View:
    """Return the view in which these rules compare text."""
    normalize = rules.normalize
    unit: Literal["word", "char", "code"] = "code" if normalize.tokens == "code" else "word"
    return View(
        normalize.case == "fold",
        normalize.whitespace == "collapse",
        "char" if rules.near.shingle.startswith("char") else unit,
    )


def test_of(rules: Rules) -> Test:
    """Return the test that a duplicate must pass."""
    return Test(rules.near.scheme.width, float(rules.near.threshold))


def window_of(rules: Rules) -> int | None:
    """Return the least length of a passage, if passages are looked for."""
    return None if rules.passages.action == "off" else rules.passages.min_tokens


def within_gap(days: Scores, other: Scores, gap: float) -> Flags:
    """Tell whether all exact copies of a text lie within a gap of another day. Rows of `days` are own, first, last."""
    return np.less_equal(np.maximum(other - days[:, 1], days[:, 2] - other), gap)


def marks_evaluation(split: str, settings: Settings) -> bool:
    """Tell whether a value of the split column does. `test` also stands for `Test` and `test_sft`."""
    value = split.strip().lower()
    return any(name.lower() in (value, re.split(r"[\W_\d]", value)[0]) for name in settings.decontam.eval_splits)


def side_of(split: str, settings: Settings) -> str:
    """Return train, validation or test for a value of the split column."""
    if not marks_evaluation(split, settings):
        return "train"
    return "validation" if split.strip().lower().startswith(("val", "dev")) else "test"


def matching_rule(rules: Rules) -> Hashable:
    """Return the rules that say what a duplicate is and which one stays."""
    scope = rules.scope.model_copy(update={"cross_source": "flag", "cross_snapshot": "flag"})
    return rules.normalize, rules.boilerplate, rules.near, rules.containment, rules.semantic, rules.keep, scope


@dataclass(frozen=True)
class Group:
    """The records whose sources have the same rules, as far as some stage cares."""

    rules: Rules
    members: Flags

    def of(self, records: Numbers) -> Numbers:
        """Keep those of `records` that are in the group."""
        return records if self.members.all() else records[self.members[records]]


@dataclass(frozen=True)
class Sources:
    """`codes` gives each record's source as a place in `names`."""

    names: list[str | None]
    codes: Numbers
    settings: Settings

    def grouped(self, key: Callable[[Rules], Hashable]) -> list[Group]:
        """Part the records by what `key` says of their rules."""
        usual = self.settings.rules
        keys = {name: key(rules) for name, rules in self.settings.sources.items()}
        usual_key = key(usual)
        distinct: dict[Hashable, tuple[Rules, list[int]]] = {}
        for code, name in enumerate(self.names):
            distinct.setdefault(keys.get(name or "", usual_key), (self.settings.sources.get(name or "", usual), []))[
                1
            ].append(code)
        if len(distinct) == 1:
            return [Group(rules, np.ones(len(self.codes), np.bool_)) for rules, _ in distinct.values()]
        return [
            Group(rules, np.isin(np.arange(len(self.names)), codes)[self.codes]) for rules, codes in distinct.values()
        ]

    def where(self, condition: Callable[[Rules], bool]) -> Flags:
        """Flag the records whose rules meet a condition."""
        chosen = [group.members for group in self.grouped(condition) if condition(group.rules)]
        return chosen[0] if chosen else np.zeros(len(self.codes), np.bool_)
