"""Telling a scanner's noise from a change of content: noise is scattered and looks alike, and a change is neither."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.alignment import Span, next_meeting
from dedup_assets.kernels.facts import FIGURES, NEGATION, SYMBOLS, WORDS, Lexicon, count_words
from dedup_assets.kernels.jit import Bytes, Hashes, Numbers, integer, kernel
from dedup_assets.kernels.skeletons import CODE, DIGIT, FIGURE, LETTER, NEW_WORD, SPLIT, Skeletons

# What a pair's differences add up to. A slip is a look-alike, a smudge any other damage too small to be a word, and a
# speck a stray mark. A blot is a smudge in the middle of a word.
# Changes are counted in characters, and `KINDS` names them.
# Those with as many others in their place are `REPLACED` too.
# Those in stretches too long to align are `UNALIGNED`. No amount of noise explains the `CERTAIN` ones.
# `ZONES` counts the places in the text that differ at all.
SLIPS, SMUDGES, SPECKS, CHANGED, CHANGED_DIGITS, UNALIGNED = range(6)
CERTAIN, KINDS, DISTINCT_SLIPS, BLOTS, REPLACED, ZONES, _SEEN = range(6, 13)
TALLY_SIZE = _SEEN + 4
LONGEST_STRETCH = 96  # characters that are aligned one by one

_MEETING = 4
_LONGEST_IN_CLEAN_TEXT = 16
_CHANGE = 30  # a stretch of damage is a change from this weight on
_DAMAGE, _AGREEMENT = 10, 7  # what an unlike character adds to a stretch, and what an equal one takes off
_CHEAP, _DEAR = 4, 10  # the costs of a likely misreading, and of any other edit
_SHORT_CHANGE = 12
_REPLACEMENT = 4  # characters on each side
_REPLACED_PER_FAULT = 0.25
_MISREAD_DIGITS, _MISREAD_FACTOR = 1.5, 3.5  # scanners misread digits a few times as often as letters
_OTHER_WORD = 3  # unlike characters
_OPERATORS = (43, 60, 61, 62, 0xD7, 0xF7, 0x2260, 0x2264, 0x2265)  # + < = > ≠ ≤ ≥, times and divided by
_EQUAL, _SLIP, _SPECK, _UNLIKE, _OTHER_DIGIT, _UNLIKE_DIGIT = range(6)
_MANY_SLIPS = 5  # unlike each other, make a text that is not known for a scan noisy
_DENSE_SMUDGES, _FEWEST_SMUDGES = 0.01, 5  # a share of the characters, and a number
_ZONE, _CLEAN_RUN = 30, 450  # characters: a text with fewer faulty zones than one in so many is no scan
_UNRELATED_SHARE = 0.6  # of the characters are changed
_HOPELESS = 600  # changed characters beyond what the noise explains


class Scanner(NamedTuple):
    """`look_alikes` has sorted keys, each of one or two characters and one that they pass for. The rest is scratch."""

    look_alikes: Numbers
    costs: Numbers
    steps: Bytes
    table: Hashes


@kernel
def looks_like(scanner: Scanner, first: int, second: int, other: int) -> bool:
    """Tell whether two characters, or one after a `first` of 0, pass for another."""
    key = (first & CODE) << 42 | (second & CODE) << 21 | other & CODE
    place = np.searchsorted(scanner.look_alikes, key)
    return bool(place < len(scanner.look_alikes) and scanner.look_alikes[place] == key)


@kernel
def kind_of_swap(scanner: Scanner, char: int, other: int) -> int:
    """Judge one character in the place of another."""
    if not (char ^ other) & CODE:
        return _EQUAL
    if char & other & DIGIT:
        return _OTHER_DIGIT if looks_like(scanner, 0, char, other) else _UNLIKE_DIGIT
    if char & other & LETTER:
        return _SLIP if looks_like(scanner, 0, char, other) else _UNLIKE
    if (char | other) & (LETTER | DIGIT):
        return _SLIP if looks_like(scanner, 0, char, other) else _SPECK
    return _UNLIKE if char & CODE in _OPERATORS and other & CODE in _OPERATORS else _SPECK


@kernel
def kind_of_extra(chars: Hashes, place: int) -> int:
    """Judge a character that only one text has."""
    char = chars[place]
    inside_figure = char & FIGURE != 0 and (chars[place - 1] | chars[place + 1]) & DIGIT != 0
    is_point = char & CODE == 46 and chars[place - 1] & chars[place + 1] & DIGIT != 0
    is_sign = char & CODE == 45 and chars[place + 1] & DIGIT != 0 and not chars[place - 1] & DIGIT
    if inside_figure and (char & DIGIT or is_point or is_sign):
        return _OTHER_DIGIT
    return _UNLIKE if char & (LETTER | DIGIT) else _SPECK


@kernel
def fill_steps(chars: Hashes, span: Span, scanner: Scanner) -> None:
    """Find the cheapest edits. A step packs its kind above how many characters it takes from each side."""
    width = LONGEST_STRETCH + 1
    for own in range(span.end - span.start + 1):
        for theirs in range(span.other_end - span.other_start + 1):
            place, other_place = span.start + own - 1, span.other_start + theirs - 1
            char, other = integer(chars[place]), integer(chars[other_place])
            best = 1 << 30 if own or theirs else 0
            for taken, other_taken in ((1, 1), (1, 0), (0, 1), (2, 1), (1, 2)):
                if taken > own or other_taken > theirs:
                    continue
                if taken == 2:
                    kind = _SLIP if looks_like(scanner, integer(chars[place - 1]), char, other) else -1
                elif other_taken == 2:
                    kind = _SLIP if looks_like(scanner, integer(chars[other_place - 1]), other, char) else -1
                elif taken == other_taken:
                    kind = kind_of_swap(scanner, char, other)
                else:
                    kind = kind_of_extra(chars, place if taken else other_place)
                cost = scanner.costs[(own - taken) * width + theirs - other_taken]
                cost += 0 if kind == _EQUAL else _CHEAP if kind <= _SPECK else _DEAR
                if kind >= 0 and cost < best:
                    best = cost
                    scanner.steps[own * width + theirs] = kind << 4 | taken << 2 | other_taken
            scanner.costs[own * width + theirs] = best


@kernel
def note_slip(chars: Hashes, place: int, other_place: int, tally: Numbers) -> None:
    """Count a look-alike. One that is a word by itself, such as a letter of a list, is no evidence of a scan."""
    if chars[place] & SPLIT and chars[place + 1] & SPLIT:
        tally[SMUDGES] += 1
        return
    tally[SLIPS] += 1
    mixed = 0
    for char in (chars[place - 1], chars[place], chars[place + 1], chars[other_place]):
        mixed = (mixed * 0x2F0B4C47 + (char & CODE)) & 0xFFFFFFFF
    bit = (mixed * 0x2F0B4C47) >> 24 & 255
    tally[DISTINCT_SLIPS] += not tally[_SEEN + bit // 64] >> bit % 64 & 1
    tally[_SEEN + bit // 64] |= 1 << bit % 64


@kernel
def note_damage(texts: Skeletons, span: Span, weight: int, lexicon: Lexicon, tally: Numbers) -> None:
    """Count a stretch of unlike characters: as a smudge, or as a change if it is heavy or a word of its own."""
    start, end, other_start, other_end = span
    chars = texts.chars
    first, last = (start, end) if end > start else (other_start, other_end)
    one_sided = end == start or other_end == other_start
    whole_word = one_sided and chars[first] & chars[last] & NEW_WORD != 0
    operator = not one_sided and not (chars[start] | chars[other_start]) & (LETTER | DIGIT)
    negated = False
    if (whole_word or weight >= _CHANGE) and max(end - start, other_end - other_start) <= _SHORT_CHANGE:
        negated = count_words(texts, start, end, NEGATION, lexicon) != count_words(
            texts, other_start, other_end, NEGATION, lexicon
        )
    if negated or operator or weight >= _CHANGE or (whole_word and last - first > 1):
        tally[CHANGED] += max(weight, _CHANGE) // _DAMAGE
        replaced = min(weight // _DAMAGE, end - start, other_end - other_start)
        tally[REPLACED] += replaced - 1 if replaced >= _REPLACEMENT else 0
        tally[CERTAIN] += negated and whole_word
        tally[KINDS] |= NEGATION if negated else SYMBOLS if operator else WORDS
    else:
        tally[SMUDGES] += 1
        tally[BLOTS] += not (chars[start - 1] | chars[start] | chars[end] | chars[end + 1]) & NEW_WORD


@kernel
def tally_stretch(texts: Skeletons, span: Span, scanner: Scanner, lexicon: Lexicon, tally: Numbers) -> None:
    """Add up the edits of a short stretch, from its end to its start."""
    fill_steps(texts.chars, span, scanner)
    place, other_place = span.end, span.other_end
    damage = span
    weight = peak = unlike = kinds_seen = 0
    slips, smudges, blots, changed = tally[SLIPS], tally[SMUDGES], tally[BLOTS], tally[CHANGED]
    while place > span.start or other_place > span.other_start:
        step = integer(scanner.steps[(place - span.start) * (LONGEST_STRETCH + 1) + other_place - span.other_start])
        kind = step >> 4
        end, other_end = (damage.end, damage.other_end) if peak else (place, other_place)
        place -= step >> 2 & 3
        other_place -= step & 3
        if kind == _SLIP:
            note_slip(texts.chars, place, other_place, tally)
        tally[SPECKS] += kind == _SPECK
        tally[CHANGED_DIGITS] += kind >= _OTHER_DIGIT
        kinds_seen |= 1 << kind
        unlike += kind == _UNLIKE
        weight += _DAMAGE if kind == _UNLIKE else -_AGREEMENT if kind == _EQUAL else 0
        if weight > peak:
            peak = weight
            damage = Span(place, end, other_place, other_end)
        if weight <= 0:
            if peak:
                note_damage(texts, damage, peak, lexicon, tally)
            weight = peak = 0
    if peak:
        note_damage(texts, damage, peak, lexicon, tally)
    tally[CERTAIN] += kinds_seen & ~(1 << _EQUAL | 1 << _OTHER_DIGIT) == 1 << _UNLIKE_DIGIT
    # Another word has some of the same letters by chance, and what lies between those is no slip or smudge.
    letters = unlike + tally[SLIPS] - slips
    if unlike >= _OTHER_WORD and 2 * letters >= max(span.end - span.start, span.other_end - span.other_start):
        tally[SLIPS], tally[SMUDGES], tally[BLOTS] = slips, smudges, blots
        tally[CHANGED] = max(tally[CHANGED], changed + letters)
        tally[KINDS] |= 0 if tally[KINDS] else WORDS


@kernel
def explicable(tally: Numbers) -> int:
    """Return how many changed characters a scan's noise explains. Real scans are garbled in step with their smudges."""
    damage = tally[SMUDGES] + tally[SPECKS]
    return integer(4 * tally[SMUDGES] + 2 * tally[SPECKS] + min(tally[SLIPS], 2 * damage))


@kernel
def is_hopeless(tally: Numbers, scans: bool) -> bool:
    """Tell whether so much is changed that the texts cannot be two scans of one page."""
    if scans:
        return bool(tally[CHANGED] > _HOPELESS + explicable(tally) // 2)
    return bool(tally[CHANGED] + tally[UNALIGNED] + tally[SMUDGES] + tally[CHANGED_DIGITS] > tally[SLIPS] + _MANY_SLIPS)


@kernel
def judge_noise(tally: Numbers, length: int, digits: int, scans: bool, reformatted: bool) -> tuple[bool, bool]:
    """Tell whether there is noise, and whether it explains all that differs.

    `length` is that of the longer text, and `digits` are the partner's.
    """
    changes = tally[CHANGED] + tally[UNALIGNED] + 3 * tally[CHANGED_DIGITS]
    if is_hopeless(tally, scans):
        return False, False
    if not scans:
        noisy = tally[DISTINCT_SLIPS] >= _MANY_SLIPS and tally[SLIPS] > tally[SMUDGES] + changes
        return noisy, noisy and not tally[SMUDGES] + tally[SPECKS] + changes
    smudged = tally[SMUDGES] >= max(_DENSE_SMUDGES * length, _FEWEST_SMUDGES)
    related = changes < _UNRELATED_SHARE * length
    # Faults in one place are a changed word or address. Other punctuation shows that the page was read twice.
    signs = tally[DISTINCT_SLIPS] + tally[SPECKS] + tally[BLOTS]
    faults = tally[SLIPS] + tally[SMUDGES] + tally[SPECKS]
    reread = reformatted and (faults == 1 or signs > tally[SPECKS])
    places = min(faults, tally[ZONES]) + reread
    noisy = related and (smudged or signs > 0) and places >= max(2, length // _CLEAN_RUN)
    # Scanners drop and garble far more than they replace. Other names and figures are another copy of a form.
    misread = tally[CHANGED_DIGITS] <= _MISREAD_DIGITS + _MISREAD_FACTOR * digits * faults / max(length, 1)
    garbled = changes <= explicable(tally) and tally[REPLACED] <= _REPLACED_PER_FAULT * faults
    return noisy, noisy and misread and garbled and not tally[CERTAIN]


@kernel
def tally_difference(
    texts: Skeletons, span: Span, scans: bool, scanner: Scanner, lexicon: Lexicon, tally: Numbers
) -> None:
    """Add up how two stretches of words differ, character by character."""
    chars = texts.chars
    start, end, other_start, other_end = span
    tally[ZONES] += 1 + min(end - start, other_end - other_start) // _ZONE
    while (start < end or other_start < other_end) and not is_hopeless(tally, scans):
        while start < end and other_start < other_end and not (chars[start] ^ chars[other_start]) & CODE:
            start += 1
            other_start += 1
        met, other_met = next_meeting(chars, Span(start, end, other_start, other_end), _MEETING, CODE, scanner.table)
        longest = max(met - start, other_met - other_start)
        if longest > (LONGEST_STRETCH if scans else _LONGEST_IN_CLEAN_TEXT):
            tally[UNALIGNED] += longest
            tally[KINDS] |= WORDS
        elif longest:
            tally_stretch(texts, Span(start, met, other_start, other_met), scanner, lexicon, tally)
        start, other_start = met, other_met
    tally[KINDS] |= FIGURES if tally[CHANGED_DIGITS] else 0
