"""What differs between a text and its partner, from one alignment of their skeletons."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.alignment import ALL_BITS, Span, narrowed, next_meeting
from dedup_assets.kernels.facts import (
    EVERY_WORD,
    FIGURES,
    FORMAT,
    FURNITURE,
    HEADING,
    NEGATION,
    NOISE,
    SYMBOLS,
    TRIMMED,
    WORDS,
    Lexicon,
    count_words,
    kinds_of_change,
    sequence_hash,
    word_at,
)
from dedup_assets.kernels.jit import Hashes, Numbers, integer, kernel
from dedup_assets.kernels.margins import cut_lines, heading_limit, is_plain_heading, without_furniture
from dedup_assets.kernels.noise import (
    CERTAIN,
    CHANGED_DIGITS,
    KINDS,
    LONGEST_STRETCH,
    SMUDGES,
    TALLY_SIZE,
    Scanner,
    is_hopeless,
    judge_noise,
    tally_difference,
)
from dedup_assets.kernels.skeletons import CODE, DIGIT, FIGURE, NEW_LINE, NEW_SENTENCE, Skeletons

_MEETING, _MEETING_INSIDE = 4, 8  # words on which the texts meet again: near copies, and a text inside another
_SHORT_CHANGE = 15  # characters
_BESIDE_CUT = 8  # characters beyond a cut in the middle of a sentence, in which a negation counts
_LONG_LINES = 40  # characters from which whole lines are taken for a sentence


class Comparison(NamedTuple):
    """How pairs are read.

    Between `scans`, noise explains more. A `contained` text may lack whole sentences anywhere. The kinds in
    `must_agree` are named wherever they differ, in noise and at the ends too.
    """

    scans: bool
    contained: bool
    must_agree: int
    lexicon: Lexicon
    look_alikes: Numbers


@kernel
def left_out(texts: Skeletons, span: Span, whole: Span, how: Comparison) -> int:
    """Name a stretch that only the partner has, if the text merely leaves it out. Otherwise return 0."""
    chars = texts.chars
    place, start, end = span.start, span.other_start, span.other_end
    breaks = NEW_SENTENCE | NEW_LINE
    if place == whole.end:
        beyond = min(start + _BESIDE_CUT, end)
        splits_figure = chars[start - 1] & DIGIT and chars[start] & FIGURE and not chars[start] & breaks
        negated = not chars[start] & breaks and count_words(texts, start, beyond, NEGATION, how.lexicon)
        return TRIMMED | (FIGURES if splits_figure else 0) | (NEGATION if negated else 0)
    # The stretch can lie earlier too, as far as it ends in what comes before it.
    sentences = False
    while True:
        lines = chars[start] & chars[end] & NEW_LINE and end - start >= _LONG_LINES
        sentences |= bool(lines or chars[start] & chars[end] & NEW_SENTENCE)
        if place == whole.start or start == whole.other_start or (chars[start - 1] ^ chars[end - 1]) & CODE:
            break
        place, start, end = place - 1, start - 1, end - 1
    if place == whole.start:
        beyond = max(end - _BESIDE_CUT, start)
        splits_figure = chars[end] & DIGIT and chars[end - 1] & FIGURE and not chars[end] & breaks
        negated = not chars[end] & breaks and count_words(texts, beyond, end, NEGATION, how.lexicon)
        return TRIMMED | (FIGURES if splits_figure else 0) | (NEGATION if negated else 0)
    return TRIMMED if how.contained and sentences else 0


@kernel
def differing_spans(texts: Skeletons, whole: Span, meeting: int, table: Hashes, out: Numbers) -> tuple[int, bool]:
    """Write a row for each stretch that differs. Return their number, and whether the format differs elsewhere."""
    word, end = word_at(texts, whole.start), word_at(texts, whole.end)
    other_word, other_end = word_at(texts, whole.other_start), word_at(texts, whole.other_end)
    starts = texts.word_starts
    count = 0
    reformatted = False
    while word < end or other_word < other_end:
        first = word
        while word < end and other_word < other_end and texts.words[word] == texts.words[other_word]:
            reformatted |= word > first and texts.punctuation[word] != texts.punctuation[other_word]
            word += 1
            other_word += 1
        length = max(min(meeting, end - word), _MEETING)  # the last piece of an excerpt can be short
        met, other_met = next_meeting(texts.words, Span(word, end, other_word, other_end), length, ALL_BITS, table)
        span = Span(
            integer(starts[word]), integer(starts[met]), integer(starts[other_word]), integer(starts[other_met])
        )
        left = narrowed(texts.chars, span, span.start == whole.start and met < end)
        if left.start < left.end or left.other_start < left.other_end:
            out[count, 0], out[count, 1], out[count, 2], out[count, 3] = left
            count += 1
        else:
            reformatted |= met > word
        word, other_word = met, other_met
    return count, reformatted


@kernel
def without_heading(texts: Skeletons, span: Span, whole: Span, how: Comparison) -> Span:
    """Leave out a headline and bylines of the text's own, and the partner's beside them."""
    chars = texts.chars
    own_limit = heading_limit(chars, span.start, span.end)
    start, other_start = cut_lines(chars, span, own_limit, heading_limit(chars, span.other_start, span.other_end), 1)
    if start == span.start or how.scans or not is_plain_heading(texts, span.start, start, whole, how.lexicon):
        return span
    return Span(start, span.end, span.other_start if how.contained else other_start, span.other_end)


@kernel
def name_changes(
    texts: Skeletons, span: Span, changes: Numbers, reformatted: bool, how: Comparison, scanner: Scanner, tally: Numbers
) -> int:
    """Name the stretches in which two texts differ, which are the rows of `changes`."""
    tally[:] = 0
    trimmed = changed = 0
    # One short change is no noise, so most pairs of clean texts are spared the work on characters.
    weighing = how.scans or len(changes) > 1 or (len(changes) == 1 and changes[0, 1] - changes[0, 0] > _SHORT_CHANGE)
    for row in range(len(changes)):
        own = Span(changes[row, 0], changes[row, 1], changes[row, 2], changes[row, 3])
        omitted = left_out(texts, own, span, how) if own.start == own.end else 0
        trimmed |= omitted
        if not omitted and changed != EVERY_WORD:
            changed |= kinds_of_change(texts, own, how.lexicon)
        if weighing and (not omitted or (how.scans and not how.contained)):
            counted = tally[:CERTAIN].sum()
            tally_difference(texts, own, how.scans, scanner, how.lexicon, tally)
            if not how.scans:
                tally[SMUDGES] += counted == tally[:CERTAIN].sum()  # the same letters, parted into other words
                weighing = not is_hopeless(tally, how.scans)
    digits = 0
    for char in texts.chars[span.other_start : span.other_end if tally[CHANGED_DIGITS] else 0]:
        digits += char & DIGIT != 0
    length = max(span.end - span.start, span.other_end - span.other_start)
    noisy, explained = judge_noise(tally, length, digits, how.scans, reformatted)
    if not noisy or not weighing:
        return trimmed | changed
    if explained:
        return NOISE | (trimmed if how.contained or not how.scans else 0)
    return NOISE | trimmed | (integer(tally[KINDS]) or changed & (WORDS | SYMBOLS) or WORDS)


@kernel
def disagreements(texts: Skeletons, whole: Span, how: Comparison) -> int:
    """Return the kinds in `must_agree` whose words are not the same, in the same order, in both whole texts."""
    kinds = 0
    for kind in (FIGURES, NEGATION):
        if how.must_agree & kind and not how.contained:
            own = sequence_hash(texts, whole.start, whole.end, kind, how.lexicon)
            kinds |= kind * (own != sequence_hash(texts, whole.other_start, whole.other_end, kind, how.lexicon))
    return kinds


@kernel
def compare_pairs(texts: Skeletons, bodies: Numbers, pairs: Numbers, how: Comparison, out: Numbers) -> None:
    """Write the kinds in which the first text of each row of `pairs` differs from the second.

    `bodies` has a row for each text: the start and end of what is no boilerplate.
    """
    bounds = texts.bounds
    longest = 0
    for text in range(len(bounds)):
        longest = max(longest, bounds[text, 1] - bounds[text, 0])
    cells = (LONGEST_STRETCH + 1) ** 2
    table = np.empty(4 * longest + 16, np.uint32)
    scanner = Scanner(how.look_alikes, np.empty(cells, np.int64), np.empty(cells, np.uint8), table)
    changes = np.empty((longest // _MEETING + 2, 4), np.int64)
    tally = np.empty(TALLY_SIZE, np.int64)
    for pair in range(len(pairs)):
        own, other = pairs[pair, 0], pairs[pair, 1]
        whole = Span(bounds[own, 0], bounds[own, 1], bounds[other, 0], bounds[other, 1])
        body = Span(bodies[own, 0], bodies[own, 1], bodies[other, 0], bodies[other, 1])
        unfurnished = without_furniture(texts.chars, whole, body)
        span = without_heading(texts, unfurnished, whole, how)
        count, reformatted = differing_spans(
            texts, span, _MEETING_INSIDE if how.contained else _MEETING, table, changes
        )
        kinds = name_changes(texts, span, changes[:count], reformatted, how, scanner, tally) | disagreements(
            texts, whole, how
        )
        kinds |= FURNITURE * (unfurnished != whole) | HEADING * (span != unfurnished)
        out[pair] = kinds | FORMAT * (reformatted or not kinds)
