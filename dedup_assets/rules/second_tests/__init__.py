"""Second tests: what a pair that passed on its shingles must also pass, judged on the two texts themselves.

Each module of this package adds one, as a subclass of `SecondTest`. Nothing else lists them.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from dedup_assets.kernels.jit import Flags
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.pairs import Pairs
from dedup_assets.settings import Rules

# Is a record a duplicate of another; should they be linked; does it leak an item; must they share a side of a split?
Purpose = Literal["remove", "link", "leak", "group"]
# "quoted" is containment between different senders or subjects, which holds only as a quotation.
Relationship = Literal["near_copy", "contained", "quoted", "paraphrase"]


@dataclass(frozen=True)
class Question:
    """What is asked of a pair. `structured` texts have several columns or messages."""

    rules: Rules
    purpose: Purpose
    relationship: Relationship
    structured: bool

    @property
    def contained(self) -> bool:
        """Whether the first text may be just a part of the second."""
        return self.relationship in ("contained", "quoted")

    @property
    def replaces(self) -> bool:
        """Whether the second text is to stand for the first, so that it matters what the first would lose."""
        return self.purpose in ("remove", "link")


class Likeness(NamedTuple):
    """The highest `near.threshold` and `near.min_tokens` under which a test passes."""

    similarity: float = 1
    tokens: float = math.inf


class SecondTest(ABC):
    """`setting` is the one that asks for the test. Tests run in the order of their `cost`."""

    setting: ClassVar[str]
    cost: ClassVar[int]

    def __init__(self, question: Question) -> None:
        self.question = question
        self.near = question.rules.near

    @abstractmethod
    def applies(self) -> bool:
        """Tell whether the question calls for this test."""

    @abstractmethod
    def objection(self, text: ComparedText, partner: ComparedText) -> str | None:
        """Say why a text is no copy of its partner, or return None if it passes."""

    def screen(self, pairs: Pairs) -> Flags:
        """Rule many pairs out at once, where that is cheaper than an objection to each. Flag those that are left."""
        return np.ones(len(pairs.records), np.bool_)

    def likeness(self, text: ComparedText, partner: ComparedText) -> Likeness:
        """Tell a calibration how this test depends on the settings that it chooses. Most do not."""
        return Likeness()


def tests_for(question: Question) -> list[SecondTest]:
    """List the tests that apply, the cheapest first."""
    tests = (kind(question) for kind in _kinds_of_test())
    return [test for test in tests if test.applies()]


@cache
def _kinds_of_test() -> list[type[SecondTest]]:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return sorted(SecondTest.__subclasses__(), key=lambda kind: kind.cost)
