"""The kinds of difference, and the words that make a change a risky one: figures, negations and symbols."""

from typing import NamedTuple

import numpy as np

from dedup_assets.kernels.alignment import Span
from dedup_assets.kernels.jit import Hashes, Keys, Numbers, integer, kernel
from dedup_assets.kernels.skeletons import CODE, FIGURE, LETTER, Skeletons
from dedup_assets.kernels.tokens import mix

FORMAT, FURNITURE, NOISE, TRIMMED, HEADING, WORDS, SYMBOLS, FIGURES, NEGATION = (1 << place for place in range(9))
EVERY_WORD = WORDS | FIGURES | NEGATION | SYMBOLS

_FACTOR, _LOW_BITS = 1_000_003, (1 << 42) - 1


class Lexicon(NamedTuple):
    """Sorted hashes of words. They only ever name a change, or make it riskier."""

    negations: Hashes
    numbers: Hashes
    corrections: Hashes


@kernel
def listed(hashes: Hashes, word: int) -> bool:
    """Tell whether a word is among sorted hashes."""
    place = np.searchsorted(hashes, word)
    return bool(place < len(hashes) and hashes[place] == word)


@kernel
def word_at(texts: Skeletons, place: int) -> int:
    """Return the word that holds a character."""
    return integer(np.searchsorted(texts.word_starts, place, "right")) - 1


@kernel
def kind_of_word(texts: Skeletons, word: int, lexicon: Lexicon) -> int:
    """Return WORDS, FIGURES, NEGATION or SYMBOLS."""
    start = integer(texts.word_starts[word])
    char = texts.chars[start]
    if not char & LETTER:
        return FIGURES if char & FIGURE else SYMBOLS
    if texts.word_starts[word + 1] == start + 1:
        ending = (integer(texts.chars[start - 1] & CODE), integer(char & CODE))
        if ending in ((110, 116), (0x306A, 0x3044), (0x305B, 0x3093)):  # n't, ない, せん
            return NEGATION
    hashed = integer(texts.words[word])
    return NEGATION if listed(lexicon.negations, hashed) else FIGURES if listed(lexicon.numbers, hashed) else WORDS


@kernel
def sequence_hash(texts: Skeletons, start: int, end: int, kinds: int, lexicon: Lexicon) -> np.uint64:
    """Hash the characters of the words of some kinds, between two places. A negation counts as the word after it."""
    hashed = np.uint64(0)
    if start >= end:
        return hashed
    last = word_at(texts, end - 1)
    for word in range(word_at(texts, start), last + 1):
        kind = kind_of_word(texts, word, lexicon) if kinds != EVERY_WORD else WORDS
        if kind & kinds == NEGATION:
            hashed = mix(hashed + np.uint64(1 + (texts.words[word + 1] if word < last else 0)))
        elif kind & kinds:
            for char in texts.chars[texts.word_starts[word] : texts.word_starts[word + 1]]:
                hashed = (hashed ^ hashed >> np.uint64(29) ^ np.uint64(char & CODE)) * np.uint64(0x9E3779B97F4A7C15)
            hashed += np.uint64(kind == FIGURES)  # 1 23 is not 12 3
    return hashed


@kernel
def count_words(texts: Skeletons, start: int, end: int, kind: int, lexicon: Lexicon) -> int:
    """Count the words of a kind between two places."""
    count = 0
    for word in range(word_at(texts, start), word_at(texts, end - 1) + 1 if start < end else 0):
        count += kind_of_word(texts, word, lexicon) == kind
    return count


@kernel
def hashes_by_kind(texts: Skeletons, start: int, end: int, lexicon: Lexicon) -> tuple[int, int, int, int]:
    """Hash the plain words, the symbols and the figures between two places, and count the negations."""
    words = symbols = figures = negations = integer(0)
    word = word_at(texts, start)
    while start < end and texts.word_starts[word] < end:
        kind = kind_of_word(texts, word, lexicon)
        hashed = integer(texts.words[word])
        words = (words * _FACTOR + hashed) & _LOW_BITS if kind == WORDS else words
        symbols = (symbols * _FACTOR + hashed) & _LOW_BITS if kind == SYMBOLS else symbols
        figures = (figures * _FACTOR + hashed) & _LOW_BITS if kind == FIGURES else figures
        negations += kind == NEGATION
        word += 1
    return words, symbols, figures, negations


@kernel
def kinds_of_change(texts: Skeletons, span: Span, lexicon: Lexicon) -> int:
    """Name what differs between two stretches of whole words."""
    own = hashes_by_kind(texts, span.start, span.end, lexicon)
    theirs = hashes_by_kind(texts, span.other_start, span.other_end, lexicon)
    found = 0
    for place, kind in enumerate((WORDS, SYMBOLS, FIGURES, NEGATION)):
        found |= kind * (own[place] != theirs[place])
    return found or WORDS


@kernel
def fingerprints(texts: Skeletons, bounds: Numbers, kinds: int, lexicon: Lexicon, out: Keys) -> None:
    """Hash the words of some kinds in each text, between the start and end in its row of `bounds`."""
    for text in range(len(out)):
        out[text] = mix(sequence_hash(texts, bounds[text, 0], bounds[text, 1], kinds, lexicon))
