"""Telling OCR noise from a change of content: noise is scattered, and a change is not."""

import re

from rapidfuzz.distance import Levenshtein

_SHAPES = ["ceo", "iltfj", "nuhb", "ao", "as", "vy", "mn"]
_LOOK_ALIKE = {first + second for shape in _SHAPES for first in shape for second in shape}
_GAPS = re.compile(r"[\W_]+")

# A stretch scores for every letter or digit that differs, and loses for every character that agrees.
_LETTER, _DIGIT, _AGREEING = 1, 3, 0.7
_CHANGE_IN_CLEAN_TEXT, _CHANGE_IN_NOISE, _NOISY_RATE = 2, 4, 0.015
_CHANGE_PER_SLIP = 0.27  # real scans have some garbled stretches, in step with their scattered slips
_MOST_MISSING = 0.15


def differ_by_noise(removed: str, kept: str) -> bool:
    """Tell whether two texts differ only as two scans of one page do, and the kept one is no fragment."""
    removed, kept = _GAPS.sub("", removed), _GAPS.sub("", kept)
    if len(removed) > (1 + _MOST_MISSING) * len(kept):
        return False
    stretches, slips, score, best = [], 0, 0.0, 0.0
    for tag, start, end, kept_start, kept_end in Levenshtein.opcodes(
        removed, kept, score_hint=len(kept) // 8
    ).as_list():
        if tag == "equal":
            score -= _AGREEING * (end - start)
        elif tag == "replace":
            for one, other in zip(removed[start:end], kept[kept_start:kept_end], strict=True):
                digits = one.isdigit() + other.isdigit()
                if digits == 1 or one + other in _LOOK_ALIKE:
                    slips += 1
                else:
                    score += _DIGIT if digits else _LETTER
        best = max(best, score)
        if score <= 0:
            stretches.append(best)
            score = best = 0
    stretches = [each for each in (*stretches, best) if each]
    noisiness = min((slips + len(stretches)) / max(len(kept), 1) / _NOISY_RATE, 1)
    change = _CHANGE_IN_CLEAN_TEXT + noisiness * (_CHANGE_IN_NOISE - _CHANGE_IN_CLEAN_TEXT)
    slips += sum(each < change for each in stretches)
    return sum(each - 1 for each in stretches if each >= change) <= _CHANGE_PER_SLIP * slips
