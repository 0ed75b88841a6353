"""Sources and their rules. Work is grouped by distinct rule, never by source: there can be thousands of sources."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.kernels.overlap import Test
from dedup_assets.matching.text import View
from dedup_assets.settings import Rules, Settings


def view_of(rules: Rules) -> View:
    """Return the view in which these rules compare text."""
    unit: Literal["word", "char"] = "char" if rules.near.shingle.startswith("char") else "word"
    return View(rules.normalize.case == "fold", rules.normalize.whitespace == "collapse", unit)


def test_of(rules: Rules) -> Test:
    """Return the test that a duplicate must pass."""
    return Test(rules.near.scheme.width, float(rules.near.threshold), 0)


def matching_rule(rules: Rules) -> Hashable:
    """Return the part of the rules that says what a duplicate is."""
    return rules.normalize, rules.boilerplate, rules.near


@dataclass(frozen=True)
class Group:
    """The records whose sources have the same rules, as far as some stage cares."""

    rules: Rules
    members: Flags

    def of(self, records: Numbers) -> Numbers:
        """Keep those of `records` that are in the group."""
        return records[self.members[records]]


@dataclass(frozen=True)
class Sources:
    """`codes` gives each record's source as a place in `names`."""

    names: list[str | None]
    codes: Numbers
    settings: Settings

    def grouped(self, key: Callable[[Rules], Hashable]) -> list[Group]:
        """Part the records by what `key` says of their rules."""
        usual = self.settings.rules
        distinct: dict[Hashable, tuple[Rules, list[int]]] = {}
        for code, name in enumerate(self.names):
            rules = self.settings.sources.get(name, usual) if name is not None else usual
            distinct.setdefault(key(rules), (rules, []))[1].append(code)
        return [
            Group(rules, np.isin(np.arange(len(self.names)), codes)[self.codes]) for rules, codes in distinct.values()
        ]

    def where(self, condition: Callable[[Rules], bool]) -> Flags:
        """Flag the records whose rules meet a condition."""
        chosen = [group.members for group in self.grouped(condition) if condition(group.rules)]
        return chosen[0] if chosen else np.zeros(len(self.codes), np.bool_)
