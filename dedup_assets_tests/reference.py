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


def containment(part, whole):
    return len(part & whole) / len(part) if part else 0.0


def stretches(flags):
    runs, start = [], 0
    for flagged, run in groupby(flags):
        end = start + len(list(run))
        runs += [(start, end)] * bool(flagged)
        start = end
    return runs


def covered(words, width, is_wanted):
    """Flag the words that lie in a wanted run of `width`."""
    starts = [start for start in range(len(words) - width + 1) if is_wanted(tuple(words[start : start + width]))]
    inside = {start + step for start in starts for step in range(width)}
    return [place in inside for place in range(len(words))]


def passages(records, window):
    """Return (record, start, end) for every stretch of windows that occur twice."""
    counts = Counter(
        tuple(words[start : start + window]) for words in records for start in range(len(words) - window + 1)
    )
    return [
        (number, *span)
        for number, words in enumerate(records)
        for span in stretches(covered(words, window, lambda run: counts[run] > 1))
    ]


def boilerplate(texts, min_records, min_tokens, window=None):
    """Return (record, start, end) in tokens for every block."""
    lines = [[tuple(words) for line in text.splitlines() if (words := tokens(line))] for text in texts]
    words = [tokens(text) for text in texts]

    def recurring(voters, least):
        by_line = Counter(line for number in voters for line in set(lines[number]))
        by_window = (
            Counter(run for number in voters for run in shingles(words[number], window)) if window else Counter()
        )
        for own_lines, own_words in zip(lines, words, strict=True):
            flags = covered(own_words, window or 1, lambda run: by_window[run] >= min_records)
            for start, end in stretches([by_line[line] >= min_records for line in own_lines for _ in line]):
                flags[start:end] = [True] * (end - start) if end - start >= least else flags[start:end]
            yield flags

    repeated = list(recurring(range(len(texts)), 0))
    familiar = {
        run
        for own, flags in zip(words, repeated, strict=True)
        for start, end in stretches(flags)
        for run in shingles(own[start:end])
    }
    own_tokens = [
        sum(not (a or b) for a, b in zip(flags, covered(own, 5, familiar.__contains__), strict=True))
        for own, flags in zip(words, repeated, strict=True)
    ]
    witnesses = [number for number, count in enumerate(own_tokens) if count >= min_tokens]
    return [(number, *span) for number, flags in enumerate(recurring(witnesses, 8)) for span in stretches(flags)]


def run(texts, sources, threshold, min_tokens=20):
    """Return each record's canonical record and similarity, where any near copy goes and the longest stays."""
    plain = [normalize(text) for text in texts]
    fates, leaders, firsts = {}, [], {}
    for number in sorted(range(len(texts)), key=lambda number: (-len(plain[number]), number)):
        first = firsts.setdefault((sources[number], plain[number]), number)
        if plain[number] and first != number:
            fates[number] = fates[first][0], fates[first][1] or 1.0
            continue
        long = len(tokens(texts[number])) >= min_tokens
        rivals = [leader for leader in leaders if long and sources[leader] == sources[number]]
        scores = [similarity(texts[number], texts[leader]) for leader in rivals]
        if max(scores, default=0) >= threshold:
            fates[number] = rivals[scores.index(max(scores))], max(scores)
        else:
            fates[number] = number, None
            leaders += [number] if long else []
    return [fates[number] for number in range(len(texts))]
