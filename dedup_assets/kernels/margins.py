"""Whole lines at the head and foot that only one of two texts has: furniture, and headings."""

from dedup_assets.kernels.alignment import Span, same_run
from dedup_assets.kernels.facts import FIGURES, NEGATION, Lexicon, kind_of_word, listed, word_at
from dedup_assets.kernels.jit import Hashes, Numbers, integer, kernel
from dedup_assets.kernels.shingles import Texts
from dedup_assets.kernels.skeletons import CAPITAL, CODE, DIGIT, LETTER, NEW_LINE, NEW_SENTENCE, NEW_TOKEN, Skeletons

_AGREEING = 24  # characters on which both texts must go on together
_MOST_LINES = 40
_HEADLINE_TOKENS, _BYLINE_TOKENS, _HEADING_LINES = 20, 8, 3
_RUN = 4  # words that count as the other text's own wording
_STEM = 5  # characters by which a capitalised word is recognised
_FIRST_UNCASED = 0x5D0  # from Hebrew on, no capital marks a name


@kernel
def boilerplate_ends(marked: Texts, records: Numbers, out: Numbers) -> None:
    """Count each record's tokens of boilerplate at its head and at its foot."""
    for row, record in enumerate(records):
        marks = marked.marks[marked.mark_offsets[record] : marked.mark_offsets[record + 1]]
        size = marked.offsets[record + 1] - marked.offsets[record]
        head, foot = 0, size
        for mark in range(len(marks)):
            head = max(head, marks[mark, 1]) if marks[mark, 0] <= head else head
            foot = min(foot, marks[-1 - mark, 0]) if marks[-1 - mark, 1] >= foot else foot
        out[row, 0], out[row, 1] = head, size - foot


@kernel
def body_bounds(texts: Skeletons, ends: Numbers, out: Numbers) -> None:
    """Turn each text's tokens of boilerplate at its head and foot into the start and end of what lies between."""
    chars = texts.chars
    for text in range(len(ends)):
        first, last = texts.bounds[text, 0], texts.bounds[text, 1]
        start, end = first, last
        head, foot = ends[text, 0], ends[text, 1]
        while ends[text, 0] and start < last and (head or not chars[start] & NEW_TOKEN):
            head -= chars[start] & NEW_TOKEN != 0
            start += 1
        while end > first and foot:
            end -= 1
            foot -= chars[end] & NEW_TOKEN != 0
        # The symbols that open the line go with it.
        while end > first and not chars[end] & NEW_LINE and not chars[end - 1] & (LETTER | DIGIT):
            end -= 1
        out[text, 0], out[text, 1] = start, end


@kernel
def next_line(chars: Hashes, place: int, limit: int, step: int) -> int:
    """Return the next start of a line in a direction, or -1 if there is none up to a limit."""
    place += step
    while (limit - place) * step >= 0:
        if chars[place] & NEW_LINE:
            return place
        place += step
    return -1


@kernel
def cut_lines(chars: Hashes, span: Span, limit: int, other_limit: int, step: int) -> tuple[int, int]:
    """Find the fewest whole lines to leave out, up to two limits, so that the texts go on together.

    `step` is 1 at the head and -1 at the foot. Without any such cut, return that edge of the span.
    """
    edge = (span.start, span.other_start) if step > 0 else (span.end, span.other_end)
    found = edge
    least = 1 << 62
    place = edge[0]
    for _ in range(_MOST_LINES):
        other_place = edge[1]
        for _ in range(_MOST_LINES):
            skipped = abs(place - edge[0]) + abs(other_place - edge[1])
            left = min(span.end - place, span.other_end - other_place)
            back = 0
            if step < 0:
                left, back = min(place - span.start, other_place - span.other_start), _AGREEING
            if (
                skipped < least
                and left >= _AGREEING
                and same_run(chars, place - back, other_place - back, _AGREEING, CODE)
            ):
                least = skipped
                found = place, other_place
            other_place = next_line(chars, other_place, other_limit, step) if least else -1
            if other_place < 0:
                break
        place = next_line(chars, place, limit, step) if least else -1
        if place < 0:
            break
    return found


@kernel
def without_furniture(chars: Hashes, span: Span, body: Span) -> Span:
    """Leave out lines that lie outside both texts' `body`.

    Where each has other lines at one end only, those are two stock texts, such as two answers, and no furniture.
    """
    head_limit, other_head_limit = min(body.start, span.end - 1), min(body.other_start, span.other_end - 1)
    start, other_start = cut_lines(chars, span, head_limit, other_head_limit, 1)
    rest = Span(start, span.end, other_start, span.other_end)
    end, other_end = cut_lines(chars, rest, max(body.end, start), max(body.other_end, other_start), -1)
    own_head, other_head = start > span.start, other_start > span.other_start
    own_foot, other_foot = end < span.end, other_end < span.other_end
    if (own_head and other_head and not (own_foot or other_foot)) or (
        own_foot and other_foot and not (own_head or other_head)
    ):
        return span
    return Span(start, end, other_start, other_end)


@kernel
def heading_limit(chars: Hashes, start: int, end: int) -> int:
    """Return where a text's first lines end that are short enough for a headline and bylines, and are no sentences."""
    limit = start
    for line in range(_HEADING_LINES):
        following = next_line(chars, limit, min(end - 1, limit + 1000), 1)
        tokens = 0
        for char in chars[limit : max(following, limit)]:
            tokens += char & NEW_TOKEN != 0
        if following < 0 or chars[following] & NEW_SENTENCE or tokens > (_BYLINE_TOKENS if line else _HEADLINE_TOKENS):
            break
        limit = following
    return limit


@kernel
def has_stem(texts: Skeletons, word: int, first: int, last: int) -> bool:
    """Tell whether some words have one that is, or starts like, a given word."""
    place = integer(texts.word_starts[word])
    has_a_stem = texts.word_starts[word + 1] - place >= _STEM
    for other in range(first, last):
        if texts.words[other] == texts.words[word]:
            return True
    for other in range(first, last if has_a_stem else first):
        if same_run(texts.chars, integer(texts.word_starts[other]), place, _STEM, CODE):
            return True
    return False


@kernel
def has_run(words: Hashes, word: int, first: int, last: int) -> bool:
    """Tell whether some words have the run that starts at a given word."""
    theirs = words[first:last]
    found = False
    for place in range(len(theirs) - _RUN + 1):
        same = True
        for step in range(_RUN):
            same &= theirs[place + step] == words[word + step]
        found |= same
    return found


@kernel
def is_plain_heading(texts: Skeletons, start: int, end: int, other: Span, lexicon: Lexicon) -> bool:
    """Tell whether some lines bring no name, figure, negation or correction that the other text lacks.

    A line that is mostly the other's own wording is a changed line, and no heading.
    """
    first, last = word_at(texts, start), word_at(texts, end)
    their_first, their_last = word_at(texts, other.other_start), word_at(texts, other.other_end)
    for word in range(first, last):
        char = texts.chars[texts.word_starts[word]]
        may_be_name = char & CAPITAL or (char & LETTER and char & CODE >= _FIRST_UNCASED)
        is_fact = kind_of_word(texts, word, lexicon) & (FIGURES | NEGATION)
        corrects = listed(lexicon.corrections, integer(texts.words[word]))
        if (may_be_name or is_fact or corrects) and not has_stem(texts, word, their_first, their_last):
            return False
    shared = covered = 0
    for word in range(first, last):
        starts_run = word + _RUN <= last and has_run(texts.words, word, their_first, their_last)
        covered = _RUN if starts_run else max(covered - 1, 0)
        shared += covered > 0
    return 2 * shared <= last - first or shared == last - first
