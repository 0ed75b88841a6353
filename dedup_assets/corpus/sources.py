"""Sources and their rules. Work is grouped by distinct rule, never by source: there can be thousands of sources."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from dedup_assets.kernels.jit import Flags, Numbers
from dedup_assets.settings import Rules, Settings


def marks_evaluation(split: str, settings: Settings) -> bool:
    """Tell whether a value of the split column does. `test` also stands for `Test` and `test_sft`."""
    value = split.strip().lower()
    return any(name.lower() in (value, re.split(r"[\W_\d]", value)[0]) for name in settings.decontam.eval_splits)


def side_of(split: str, settings: Settings) -> str:
    """Return train, validation or test for a value of the split column."""
    if not marks_evaluation(split, settings):
        return "train"
    return "validation" if split.strip().lower().startswith(("val", "dev")) else "test"


@dataclass(frozen=True)
class RuleGroup:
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

    def grouped(self, key: Callable[[Rules], Hashable] = lambda rules: rules.matching_key) -> list[RuleGroup]:
        """Part the records by what `key` says of their rules: by default, by what they take for a duplicate."""
        own_keys = {name: key(rules) for name, rules in self.settings.sources.items()}
        usual_key = key(self.settings.rules)
        codes_by_key = defaultdict(list)
        for code, name in enumerate(self.names):
            codes_by_key[own_keys.get(name or "", usual_key)].append(code)
        return [
            RuleGroup(self.settings.rules_for(self.names[codes[0]]), self._members(codes))
            for codes in codes_by_key.values()
        ]

    def where(self, condition: Callable[[Rules], bool]) -> Flags:
        """Flag the records whose rules meet a condition."""
        chosen = [group.members for group in self.grouped(condition) if condition(group.rules)]
        return chosen[0] if chosen else np.zeros(len(self.codes), np.bool_)

    def _members(self, codes: list[int]) -> Flags:
        if len(codes) == len(self.names):
            return np.ones(len(self.codes), np.bool_)
        return np.isin(np.arange(len(self.names)), codes)[self.codes]
