"""Where two texts differ, word by word, and what that difference risks."""

import re
from collections import Counter
from dataclasses import dataclass

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.text.normalization import UNSPACED_CHARACTERS

LONGEST_COMPARED = 100_000  # characters of each text
GAP = " … "

_PIECE = re.compile(rf"[{UNSPACED_CHARACTERS}]\s*|[^\s{UNSPACED_CHARACTERS}]+\s*")
_CONTEXT, _LONGEST_CHANGE, _MOST_SHOWN = 8, 30, 110  # words
_AROUND = 200  # characters


@dataclass(frozen=True)
class Stretch:
    """What each text has at one place. Long stretches have their middle left out."""

    same: bool
    left: str
    right: str


@dataclass(frozen=True)
class Difference:
    """`unshown` counts the changes after the last stretch. A difference is `partial` if the texts were too long."""

    stretches: list[Stretch]
    unshown: int
    partial: bool

    @classmethod
    def of(cls, left: str, right: str, longest: int = LONGEST_COMPARED) -> "Difference":
        """Align the words, whatever their case and the white space between them."""
        one, other = (_PIECE.findall(text[:longest]) for text in (left, right))
        codes = (list(map(str.casefold, map(str.rstrip, own))) for own in (one, other))
        spans, done = [], (0, 0)
        for start, other_start, size in Indel.opcodes(*codes).as_matching_blocks():
            if (start, other_start) != done:
                spans.append((False, one[done[0] : start], other[done[1] : other_start]))
            done = start + size, other_start + size
            spans += [(True, one[start : done[0]], other[other_start : done[1]])] * bool(size)
        stretches, shown = list[Stretch](), 0
        for place, (same, *sides) in enumerate(spans):
            if shown > _MOST_SHOWN:
                break
            head, tail = (_CONTEXT, _CONTEXT) if same else (_LONGEST_CHANGE // 2, _LONGEST_CHANGE // 2)
            head, tail = (2 * head, tail) if place == 0 else (head, tail)
            stretches.append(Stretch(same, *(_shortened(words, head, tail) for words in sides)))
            shown += min(max(map(len, sides)), head + tail)
        unshown = sum(not same for same, _, _ in spans[len(stretches) :])
        return cls(stretches, unshown, max(len(left), len(right)) > longest)

    def __str__(self) -> str:
        def marked(stretch: Stretch) -> str:
            sides = ("[-", stretch.left, "-] "), ("{+", stretch.right, "+} ")
            changed = "".join(f"{start}{text.rstrip()}{end}" for start, text, end in sides if text)
            return max(stretch.left, stretch.right, key=len) if stretch.same else changed

        more = f"{GAP}and {self.unshown:,} more changes" * bool(self.unshown)
        return " ".join("".join(map(marked, self.stretches)).split()) + more + " (of the first part)" * self.partial


def _shortened(words: list[str], head: int, tail: int) -> str:
    shown = words if len(words) <= head + tail + 5 else [*words[:head], GAP, *words[-tail:]]
    return "".join(word if len(word) < _AROUND else word[:_AROUND] + GAP for word in shown)


@dataclass(frozen=True)
class Risk:
    """What a removal loses: the kinds of fact that differ, and the words that only the removed record has."""

    differs_in: list[str]
    own_words: list[str]

    @classmethod
    def of(cls, removed: str, kept: str, contained: bool) -> "Risk":
        """Compare the texts. One that lies inside the other is at risk only for what it has itself."""
        one, other = ComparedText(removed), ComparedText(kept)
        counts = {
            kind: (Counter(getattr(one, kind)), Counter(getattr(other, kind))) for kind in ("numbers", "negations")
        }
        differing = [
            kind for kind, (mine, theirs) in counts.items() if (mine - theirs if contained else mine != theirs)
        ]
        return cls(differing, list((Counter(one.words) - Counter(other.words)).elements()))

    @property
    def order(self) -> tuple[int, int]:
        """A key that sorts the riskiest first."""
        return -len(self.differs_in), -len(self.own_words)


def around(text: str, evidence: str) -> str:
    """Show a long record only where it meets an evaluation item."""
    if len(text) <= len(evidence) + 4 * _AROUND:
        return text
    found = fuzz.partial_ratio_alignment(evidence[:60].lower(), text.lower())
    start = max(found.dest_start - _AROUND, 0) if found else 0
    end = start + min(len(evidence), 4000) + 2 * _AROUND
    return GAP.lstrip() * (start > 0) + text[start:end] + GAP.rstrip() * (end < len(text))
