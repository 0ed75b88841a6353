"""The methods in plain Python, by brute force. Nothing here imports the product."""

import unicodedata
from collections import Counter
from itertools import groupby

INVISIBLE = "\u00ad\u200b\u2060\ufeff"


def normalize(text, fold=True, collapse=True):
    def stays(character):
        return unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<fraction>"))

    def simplify(piece):
        for _ in range(3):
            piece = "".join(unicodedata.normalize("NFKD", each) for each in piece)
            piece = piece.casefold() if fold else piece
        return piece

    visible = (each for each in text if each not in INVISIBLE)
    text = unicodedata.normalize("NFC", "".join(each if stays(each) else simplify(each) for each in visible))
    return " ".join(text.split()) if collapse else text


def is_unspaced(character):
    return unicodedata.name(character, "").startswith(("CJK UNIFIED", "THAI", "HIRAGANA", "KATAKANA"))


def tokens(text):
    found = []
    for is_word, run in groupby(normalize(text), lambda each: unicodedata.category(each)[0] in "LMN"):
        for unspaced, part in groupby(run, is_unspaced) if is_word else []:
            found += list(part) if unspaced else ["".join(part)]
    return found


def shingles(units, width=5):
    return {tuple(units[start : start + width]) for start in range(len(units) - width + 1)}


def jaccard(left, right):
    return len(left & right) / len(left | right) if left | right else 0.0


def similarity(left, right, width=5):
    return jaccard(shingles(tokens(left), width), shingles(tokens(right), width))


def cluster(sets, threshold, may_pair=lambda earlier, later: True):
    """Return {member: (leader, similarity)} for sets in rank order."""
    leaders, members = [], {}
    for number, own in enumerate(sets):
        scored = [(jaccard(own, sets[leader]), -leader) for leader in leaders if may_pair(leader, number)]
        score, leader = max(scored, default=(0, 0))
        if score >= threshold:
            members[number] = (-leader, score)
        else:
            leaders.append(number)
    return members


def boilerplate(texts, min_records, min_tokens):
    """Return (record, start, end) in tokens for every block."""
    lines = [[tuple(words) for line in text.splitlines() if (words := tokens(line))] for text in texts]
    counts = Counter(line for record in lines for line in set(record))
    witnesses = [each for each in lines if sum(len(line) for line in each if counts[line] < min_records) >= min_tokens]
    support = Counter(line for record in witnesses for line in set(record))
    blocks = []
    for number, record in enumerate(lines):
        start = 0
        for marked, run in groupby(record, lambda line: support[line] >= min_records):
            end = start + sum(map(len, run))
            blocks += [(number, start, end)] * (marked and end - start >= 8)
            start = end
    return blocks
