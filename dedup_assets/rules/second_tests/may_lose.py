"""Whether the kept text holds what the removed one says: all of it for mail, all but the heading for news."""

import re
from dataclasses import dataclass
from itertools import groupby

from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.second_tests import SecondTest

_QUOTE_MARKS = re.compile(r"[\s>]*")
_QUOTE_FOLLOWS = re.compile(
    r"^\W*(?:(?:from|von|de|van|da) ?:|original message|forwarded message|begin forwarded|ursprüngliche nachricht"
    r"|message d.origine|mensaje original)|(?:wrote|schrieb.*|a écrit|escribió) ?:$",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"'”’)]*\s+|[。！？\n]")
_WORD = re.compile(r"[^\W_]+")
_CREDIT = re.compile(r"\W*(?:©|(?:\(c\)|copyright)\W+\d{4}|copyright ©|all rights reserved)", re.I)
_CORRECTION = re.compile(r"\b(?:correct(?:s|ed|ion)|clarifi(?:es|cation)|retract\w*)\b", re.I)
_HEADLINE_WORDS, _BYLINE_WORDS = 20, 8
_QUOTED_CHARACTERS = 200


class LosesNothing(SecondTest):
    """The objection quotes what would be lost."""

    setting = "keep.may_lose"
    cost = 6

    def applies(self) -> bool:
        question = self.question
        return question.replaces and (question.rules.keep.may_lose != "anything" or question.relationship == "quoted")

    def objection(self, text: ComparedText, partner: ComparedText) -> str | None:
        may_lose = self.question.rules.keep.may_lose
        must_quote = self.question.relationship == "quoted"
        lost = lost_sentence(text, partner) if may_lose == "heading" else None
        if not lost and (may_lose == "nothing" or must_quote):
            lost = lost_paragraph(text, partner, must_quote)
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


def lost_sentence(removed: ComparedText, kept: ComparedText) -> str | None:
    """Return the first sentence that the kept text lacks, other than a headline, byline or credit."""
    whole = f" {' '.join(_WORD.findall(kept.plain))} "
    lines = [line for line in removed.plain.splitlines() if _WORD.search(line)]
    for most_words in (_HEADLINE_WORDS, _BYLINE_WORDS, _BYLINE_WORDS):
        if len(lines) < 2 or len(_WORD.findall(lines[0])) > most_words or not _is_other_heading(lines[0], kept, whole):
            break
        del lines[0]
    while len(lines) > 1 and _CREDIT.match(lines[-1]):
        del lines[-1]
    for sentence in _SENTENCE_END.split("\n".join(lines)):
        words = " ".join(_WORD.findall(sentence))
        unspaced = not words.isascii() and " " not in words
        if words and (words if unspaced else f" {words} ") not in whole:
            return sentence
    return None


def _is_other_heading(line: str, kept: ComparedText, whole: str) -> bool:
    """A heading has no full stop, new figure or word of correction, and is not mostly the kept text's."""
    words = _WORD.findall(line)
    if f" {' '.join(words)} " in whole:
        return True
    familiar = {
        start + step
        for start in range(len(words) - 3)
        if f" {' '.join(words[start : start + 4])} " in whole
        for step in range(4)
    }
    new_figures = {each for each in ComparedText(line).numbers if not each.isalpha()} - set(kept.numbers)
    if line.rstrip().rstrip("\"'”’)").endswith((".", "。")):
        return False
    return 2 * len(familiar) <= len(words) and not new_figures and not _CORRECTION.search(line)
