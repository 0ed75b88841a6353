"""A text's skeleton: its letters, digits and symbols, without what typesetting may change.

Two texts differ only in format when their skeletons have the same characters, parted into words in ways that agree.
"""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.folding import NEWLINE, START, UNSPACED, WORD, Alphabet, Folded
from dedup_assets.kernels.jit import Bytes, Hashes, Numbers, integer, kernel

# Classes of character. A STOP is the punctuation of sentences, and a SYMBOL anything that no other class takes.
LETTER_CLASS, DIGIT_CLASS, SPACE, SINGLE_QUOTE, DOUBLE_QUOTE, DASH, STOP, SYMBOL, EDGE = range(9)

# A skeleton's character is a code point with these flags above it.
CODE = (1 << 21) - 1
NEW_WORD = 1 << 21  # a symbol, a run of digits and a character of a script without spaces are words too
SPLIT = 1 << 22  # white space or punctuation parts it from the character before
LOOSE = 1 << 23  # whether they do is of no account, as after a hyphen at the end of a line
NEW_LINE = 1 << 24
NEW_SENTENCE = 1 << 25
NEW_TOKEN = 1 << 26  # as the stored tokens count them
CAPITAL = 1 << 27
LETTER = 1 << 28
FIGURE = 1 << 29  # a digit, or a sign or separator that touches one
DIGIT = 1 << 30
BORDER = NEW_WORD | SPLIT | NEW_LINE

_FIGURE_MARKS = (36, 37, 44, 45, 46, 47, 58, 0xA3, 0xA5, 0x20AC)  # $ % , - . / : £ ¥ €
_SENTENCE_ENDS = (33, 46, 63, 0x964, 0x61F, 0x6D4, 0x3002)
_NOT_SIGN = 0xAC  # transcribers write it for a hyphen at the end of a line


class Skeletons(NamedTuple):
    """Text t has `chars[bounds[t, 0] : bounds[t, 1]]`. A word of one BORDER lies before and after each text.

    A word has a hash, the place of its first character, and a hash of how the punctuation before it was written.
    """

    chars: Hashes
    bounds: Numbers
    words: Hashes
    word_starts: Hashes
    punctuation: Hashes


class Gap(NamedTuple):
    """What lies between two letters or digits: its bytes, and the classes on either side."""

    start: int
    end: int
    before: int
    after: int
    after_one_letter: bool
    before_one_letter: bool
    beside_unspaced: bool


@kernel
def decode(text: Bytes, place: int) -> tuple[int, int]:
    """Return the code point at a place, and the next place."""
    code = integer(text[np.uint64(place)])
    if code < 128:
        return code, place + 1
    follow = 1 + (code >= 0xE0) + (code >= 0xF0)
    code &= 0x3F >> follow
    for step in range(1, follow + 1):
        code = code << 6 | (text[place + step] & 0x3F)
    return code, place + follow + 1


@kernel
def write_gap(folded: Folded, gap: Gap, classes: Bytes, chars: Hashes, count: int) -> tuple[int, int]:
    """Write the characters of a gap that count. Return the new count, and the flags of the character after it."""
    text = folded.text
    has_symbol = has_stop = False
    first_space = last_space = last_break = -1
    flags = marks = 0
    place = gap.start
    while place < gap.end:
        code, following = decode(text, place)
        kind = classes[code]
        if kind == SPACE:
            first_space = place if first_space < 0 else first_space
            last_space = place
            last_break = place if folded.kinds[place] & NEWLINE else last_break
        else:
            marks += 1
            has_symbol |= kind == SYMBOL
            has_stop |= code in _SENTENCE_ENDS
        place = following
    spaced = last_space >= 0 or gap.before == EDGE or gap.after == EDGE or gap.beside_unspaced
    letters = gap.before == LETTER_CLASS and gap.after == LETTER_CLASS
    first, after_first = decode(text, gap.start)
    hyphen = first == 45 or first == 0x2010 or (first == _NOT_SIGN and last_break >= 0)
    if letters and marks == 1 and hyphen and after_first == first_space:
        return count, LOOSE
    if has_stop and spaced and not gap.after_one_letter:
        flags = NEW_SENTENCE

    exact = has_symbol or (gap.before == DIGIT_CLASS and gap.after == DIGIT_CLASS)
    by_digit = gap.before == DIGIT_CLASS or gap.after == DIGIT_CLASS
    first_written = count
    pending = NEW_LINE if gap.before == EDGE else 0
    place = gap.start
    while place < gap.end:
        code, following = decode(text, place)
        kind = classes[code]
        leads = gap.after != EDGE and place > last_space and (last_space >= 0 or gap.before == EDGE)
        trails = gap.before == DIGIT_CLASS and (first_space < 0 or place < first_space)
        counts = exact
        if kind == SPACE:
            counts = False
            pending |= NEW_LINE if folded.kinds[place] & NEWLINE else 0
        elif kind == DASH:
            code = 45
            repeated = count > first_written and chars[count - 1] & CODE == code
            by_letter = gap.after_one_letter or gap.before_one_letter
            operator = by_digit or (by_letter and not (hyphen and last_space < 0))
            counts = exact or leads or (operator and not repeated)
        elif kind == STOP:
            factorial = code == 33 and place == gap.start and (trails or gap.after_one_letter)
            counts = exact or not spaced or (leads and code < 128) or factorial
        elif kind != SYMBOL:
            code = 39
            counts = exact or (trails and place == gap.start)
        if counts:
            touches = (place == gap.start and trails) or (gap.after == DIGIT_CLASS and place > last_space)
            chars[count] = code | NEW_WORD | LOOSE | pending | (FIGURE if touches and code in _FIGURE_MARKS else 0)
            chars[count + 1] = code | NEW_WORD | LOOSE
            count += 2 if kind == DOUBLE_QUOTE else 1
            pending = 0
        place = following
    loose = count > first_written or gap.before != gap.after or gap.beside_unspaced
    return count, flags | pending | NEW_WORD | (LOOSE if loose else SPLIT)


@kernel
def write_characters(folded: Folded, record: int, classes: Bytes, lower: Alphabet, out: Skeletons, count: int) -> int:
    """Write one text's characters from `count` on, and note the punctuation before each. Return the new count."""
    text, kinds, chars = folded.text, folded.kinds, out.chars
    place, end = folded.starts[record], folded.starts[record + 1] - 1
    before = integer(EDGE)
    before_unspaced = False
    word_length = 0
    while place < end:
        gap_start = place
        written = np.uint32(0)
        while place < end and not kinds[np.uint64(place)] & WORD:
            written = np.uint32(written * 31 + text[np.uint64(place)])
            place += 1
        code, following = decode(text, place) if place < end else (integer(32), end)
        own = integer(classes[np.uint64(code)]) if place < end else integer(EDGE)
        unspaced = own == LETTER_CLASS and code > 127 and lower.traits[code] & UNSPACED != 0
        if place == gap_start:
            flags = NEW_WORD | LOOSE if unspaced or before_unspaced or own != before else 0
            flags |= NEW_TOKEN if before == EDGE or kinds[place] & START else 0
            flags |= NEW_LINE if before == EDGE else 0
        elif written == 32 and own == before and not unspaced and not before_unspaced:
            flags = NEW_WORD | SPLIT | NEW_TOKEN | (NEW_LINE if kinds[np.uint64(gap_start)] & NEWLINE else 0)
        else:
            alone = own == LETTER_CLASS and not unspaced and not kinds[following] & WORD
            after_one = before == LETTER_CLASS and word_length == 1 and not before_unspaced
            gap = Gap(gap_start, place, before, own, after_one, alone, unspaced or before_unspaced)
            first_symbol = count
            count, flags = write_gap(folded, gap, classes, chars, count)
            out.punctuation[first_symbol:count] = 0
            flags |= NEW_TOKEN
        if own == EDGE:
            break
        word_length = 1 if flags else word_length + 1
        out.punctuation[np.uint64(count)] = written
        kind = LETTER if own == LETTER_CLASS else DIGIT | FIGURE
        for spelled in lower.spellings[lower.starts[np.uint64(code)] : lower.starts[np.uint64(code + 1)]]:
            capital = CAPITAL if spelled != code else 0
            chars[np.uint64(count)] = (spelled if lower.fold_case else code) | kind | flags | capital
            count += 1
            flags = 0
            if not lower.fold_case:
                break
        place = following
        # The rest of a word in plain ASCII, which is most of most texts.
        while own == LETTER_CLASS and not unspaced and np.uint8(text[np.uint64(place)] - 97) < 26 and place < end:
            chars[np.uint64(count)] = text[np.uint64(place)] | LETTER
            count += 1
            place += 1
            word_length += 1
        before = own
        before_unspaced = unspaced
    return count


@kernel
def build(folded: Folded, classes: Bytes, lower: Alphabet, out: Skeletons) -> int:
    """Fill in the skeletons of texts that were normalised with their case kept, and return the number of words.

    `lower` folds the case, if it is asked to.
    """
    out.chars[0] = BORDER
    count = integer(1)
    for record in range(len(folded.characters)):
        out.bounds[record, 0] = count
        out.bounds[record, 1] = count = write_characters(folded, record, classes, lower, out, count)
        out.chars[count] = BORDER
        count += 1
    words = integer(0)
    hashed = np.uint64(0)
    for place in range(count):
        char = out.chars[np.uint64(place)]
        if char & NEW_WORD:
            out.word_starts[np.uint64(words)] = place
            out.punctuation[np.uint64(words)] = out.punctuation[np.uint64(place)]
            words += 1
            hashed = np.uint64(0)
        hashed = (hashed ^ hashed >> np.uint64(29) ^ np.uint64(char & CODE)) * np.uint64(0x9E3779B97F4A7C15)
        out.words[np.uint64(words - 1)] = hashed >> np.uint64(32)
    out.word_starts[words] = count
    return words
