"""Telling OCR noise from a change of content: noise is scattered, and a change is not."""

from collections.abc import Iterator

from rapidfuzz.distance import Levenshtein

from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.second_tests import SecondTest

_SHAPES = ["ceo", "iltfj", "nuhb", "ao", "as", "vy", "mn"]
_LOOK_ALIKE = {first + second for shape in _SHAPES for first in shape for second in shape}

# What a difference weighs. A slip is a look-alike, or a letter for a digit.
_SLIP, _DROPPED, _LETTER, _DIGIT = 0.5, 0.51, 1, 3
_AGREEING = 0.7  # what a stretch of differences loses for each character that agrees
_SPECK, _APART = 2.5, 4  # a speck weighs less, and lies this many agreeing characters from the next difference
_NOISY_RATE = 0.01  # specks for each character
_CHANGE_IN_CLEAN_TEXT, _CHANGE_IN_NOISE = 2, 4
_CHANGE_PER_SLIP = 0.27  # real scans have some garbled stretches, in step with their scattered slips
_MISREAD_DIGITS, _MISREAD_FACTOR = 1, 5
_MOST_MISSING = 0.15


class OnlyNoise(SecondTest):
    """It makes up for a low threshold, so it applies for every purpose."""

    setting = "near.differences"
    cost = 5

    def applies(self) -> bool:
        return self.near.differences == "noise" and self.question.relationship != "paraphrase"

    def objection(self, text: ComparedText, partner: ComparedText) -> str | None:
        if not self.question.replaces and len(text.plain) > len(partner.plain):
            text, partner = partner, text
        return None if differ_by_noise(text.letters, partner.letters) else "noise cannot explain what differs"


def differ_by_noise(removed: str, kept: str) -> bool:
    """Tell whether two texts' letters differ only as two scans of one page do, and the kept one is no fragment."""
    if len(removed) > (1 + _MOST_MISSING) * len(kept):
        return False
    steps = list(_aligned(removed, kept))
    places = _places(steps)
    specks = sum(weight < _SPECK for weight in places)
    if 3 * specks < len(places):
        return False
    # Scanners misread digits a few times as often as letters. More changed ones than that are other figures.
    expected = len(places) / max(len(kept), 1) * sum(map(str.isdigit, kept))
    if steps.count(_DIGIT) > _MISREAD_DIGITS + _MISREAD_FACTOR * expected:
        return False
    noisiness = min(specks / max(len(kept), 1) / _NOISY_RATE, 1)
    change, stretches = (
        _CHANGE_IN_CLEAN_TEXT + noisiness * (_CHANGE_IN_NOISE - _CHANGE_IN_CLEAN_TEXT),
        _stretches(steps),
    )
    slips = steps.count(_SLIP) + sum(weight < change for weight in stretches)
    return sum(weight - 1 for weight in stretches if weight >= change) <= _CHANGE_PER_SLIP * slips


def _aligned(one: str, other: str) -> Iterator[float]:
    """Yield each difference's weight, and for each run that agrees minus its length."""
    for tag, start, end, other_start, other_end in Levenshtein.opcodes(
        one, other, score_hint=len(other) // 8
    ).as_list():
        if tag == "equal":
            yield start - end
        elif tag == "replace":
            for first, second in zip(one[start:end], other[other_start:other_end], strict=True):
                digits = first.isdigit() + second.isdigit()
                yield _SLIP if digits == 1 or first + second in _LOOK_ALIKE else _DIGIT if digits else _LETTER
        else:
            yield from [_DROPPED] * min(max(end - start, other_end - other_start), 2)


def _places(steps: list[float]) -> list[float]:
    """Weigh each group of differences that lie close together."""
    places = [0.0]
    for step in steps:
        if step > 0:
            places[-1] += step
        elif -step >= _APART:
            places.append(0)
    return list(filter(None, places))


def _stretches(steps: list[float]) -> list[float]:
    """Weigh each stretch in which unlike letters and changed digits outweigh what agrees."""
    peaks, score = [0.0], 0.0
    for step in steps:
        score += step * _AGREEING if step < 0 else step * (step >= _LETTER)
        peaks[-1] = max(peaks[-1], score)
        if score <= 0:
            peaks.append(score := 0)
    return list(filter(None, peaks))
