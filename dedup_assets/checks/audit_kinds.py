"""A second opinion on the kinds of difference, in plain Python. It shares no code with the stages."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

_GAPS = re.compile(r"[\W_]+")
_MARKS = {"figures": re.compile(r"\d"), "symbols": re.compile(r"[<>=+*^&|~]")}
_MOST_NOISE = 0.6  # edits for each letter
HEADING_TOKENS = 36  # at most, in a headline and two bylines


@dataclass(frozen=True)
class Reading:
    """A removed text and the kept one, normalised. `body` is the first without the ends that it is said to lose."""

    text: str
    body: str
    kept: str
    contained: bool

    def differs_only_in(self, kinds: Collection[str]) -> bool:
        """Tell whether the texts can differ in no other kinds than these."""
        stated = set(kinds)
        at_the_ends = bool(stated & {"furniture", "heading", "trimmed"})
        if not at_the_ends and "noise" not in stated:
            for kind, marks in _MARKS.items():
                if kind not in stated and Counter(marks.findall(self.text)) != Counter(marks.findall(self.kept)):
                    return False
        if stated & {"words", "figures", "negation"}:
            return True
        own, theirs = (_GAPS.sub("", each.casefold()) for each in (self.body, self.kept))
        if "noise" in stated:
            extra = max(len(theirs) - len(own), 0) if at_the_ends else 0
            limit = int(_MOST_NOISE * max(len(own), len(theirs))) + extra
            return Levenshtein.distance(own, theirs, score_cutoff=limit, score_hint=64) <= limit
        if self.contained:
            rest = iter(theirs)
            return all(letter in rest for letter in own)
        return own in theirs if at_the_ends else own == theirs
