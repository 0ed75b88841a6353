"""keep.may_lose = "nothing": the kept text holds all of the removed one, as a reply holds the message it quotes."""

import re
from dataclasses import dataclass
from itertools import groupby

from dedup_assets.kernels.jit import Flags
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.pairs import Pairs
from dedup_assets.rules.second_tests import SecondTest

_QUOTE_MARKS = re.compile(r"[\s>]*")
_QUOTE_FOLLOWS = re.compile(
    r"^\W*(?:(?:from|von|de|van|da) ?:|original message|forwarded message|begin forwarded|ursprüngliche nachricht"
    r"|message d.origine|mensaje original)|(?:wrote|schrieb.*|a écrit|escribió) ?:$",
    re.I,
)
_QUOTED_CHARACTERS = 200


class LosesNothing(SecondTest):
    """The objection quotes what would be lost."""

    setting = "keep.may_lose"
    cost = 6

    def applies(self) -> bool:
        question = self.question
        return question.replaces and (question.rules.keep.may_lose == "nothing" or question.relationship == "quoted")

    def screen(self, pairs: Pairs) -> Flags:
        return pairs.held_in_order()

    def objection(self, text: ComparedText, partner: ComparedText) -> str | None:
        lost = lost_paragraph(text, partner, must_quote=self.question.relationship == "quoted")
        return lost and f"the other does not hold {lost[:_QUOTED_CHARACTERS]!r}"


@dataclass(frozen=True)
class _Line:
    depth: int  # of quotation
    text: str
    opens: bool  # a paragraph


def lost_paragraph(removed: ComparedText, kept: ComparedText, must_quote: bool) -> str | None:
    """Return None if the kept text has every character of the removed one, in order, however quoted or wrapped.

    It must start and end where paragraphs of the kept text do, or its lines where it is quoted. If the kept text
    answers between its paragraphs, or if `must_quote` is set, each must lie deeper in quotation than it did.
    """
    mine, theirs = _lines(removed), [line for line in _lines(kept) if line.text]
    whole = "".join(f" {line.text}" for line in theirs) + " "
    line_at, place = {}, 0
    for line in theirs:
        line_at[place] = line
        place += 1 + len(line.text)
    line_at[place] = _Line(-1, "", True)

    def end_of(lines: list[_Line], start: int, quoted: bool) -> int:
        piece = "".join(f" {line.text}" for line in lines) + " "
        while (start := whole.find(piece, start)) >= 0:
            end = start + len(piece) - 1
            first, after = line_at.get(start), line_at.get(end)
            if first and after and (first.depth > lines[0].depth or (not quoted and first.opens and after.opens)):
                return end
            start += 1
        return -1

    if end_of([line for line in mine if line.text], 0, must_quote) >= 0:
        return None
    place = 0
    for _, lines in groupby(mine, lambda line: (line.depth, bool(line.text))):
        paragraph = list(lines)
        if paragraph[0].text:
            place = end_of(paragraph, place, True)
            if place < 0:
                return " ".join(line.text for line in paragraph)
    return None


def _lines(reading: ComparedText) -> list[_Line]:
    """A line such as "Original Message" quotes all that follows it, unless quote marks do that."""
    lines: list[_Line] = []
    forwarded, announced = 0, False
    for line in reading.plain.splitlines():
        marks = _QUOTE_MARKS.match(line)
        depth = marks[0].count(">") if marks else 0
        text = " ".join(word for word in line[marks.end() if marks else 0 :].split() if word.strip(">"))
        if text and announced and not depth:
            forwarded = 1
        if text:
            announced = not depth and bool(_QUOTE_FOLLOWS.search(text))
        lines.append(
            _Line(depth + forwarded, text, not lines or not lines[-1].text or lines[-1].depth != depth + forwarded)
        )
    return lines
