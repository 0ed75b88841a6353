"""From places among a record's units back to characters of its original text."""

import unicodedata
from itertools import pairwise

import numpy as np
import pyarrow as pa

from dedup_assets.kernels.folding import JOINS_PREVIOUS, Folded
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.alphabet import alphabet, settle
from dedup_assets.matching.text import PIECE_BYTES, View, fold_texts, room, text_buffers, tokenize
from dedup_assets.workers import batches


def locate(texts: pa.Array, view: View, spans: Numbers) -> Numbers:
    """Turn sorted rows of text number, first unit and end unit into rows of first and end character."""
    found = np.empty((len(spans), 2), np.int64)
    for piece in batches(np.diff(text_buffers(texts)[1]) + 1, PIECE_BYTES):
        rows = slice(*spans[:, 0].searchsorted([piece.start, piece.stop]))
        if rows.stop > rows.start:
            folded = fold_texts(texts[piece], view, trace=True)
            found[rows] = _characters(folded, view, spans[rows] - [piece.start, 0, 0])
            for number in np.flatnonzero(folded.unsettled) + piece.start:
                own = slice(*spans[:, 0].searchsorted([number, number + 1]))
                found[own] = _in_unsettled(texts[number].as_py(), view, spans[own] - [number, 0, 0])
    return found


def _characters(folded: Folded, view: View, spans: Numbers) -> Numbers:
    sizes, tokens = np.empty((2, len(folded.characters)), np.int64)
    edges = room("edges", 16 * int(folded.starts[-1])).view(np.int64)
    tokenize(folded, view, sizes, tokens, edges)
    firsts = (np.cumsum(sizes) - sizes)[spans[:, 0]]
    # Clipped, because an unsettled text can have other units here than it has in the end.
    places = np.column_stack([2 * (firsts + spans[:, 1]), 2 * (firsts + spans[:, 2]) - 1]).clip(
        0, max(2 * sizes.sum() - 1, 0)
    )
    first_and_last, origins = edges[places], folded.origins[1 : folded.origins[0, 0] + 1]
    step = origins[np.maximum(np.ascontiguousarray(origins[:, 0]).searchsorted(first_and_last, "right") - 1, 0)]
    characters: Numbers = step[..., 2] + np.maximum(first_and_last - step[..., 1] + 1, 0)
    characters[:, 1] += 1
    return characters


def _in_unsettled(text: str, view: View, spans: Numbers) -> Numbers:
    """Characters that act on each other are settled together, and share one span."""
    traits = alphabet(view.fold_case).traits
    alone = [
        not (traits[ord(each)] & (JOINS_PREVIOUS | 255 << 16) or unicodedata.category(each) == "Cf")
        for each in text[1:]
    ]
    cuts = np.flatnonzero([True, *alone, True])
    pieces = [settle(text[start:end], view.fold_case) for start, end in pairwise(cuts)]
    owner = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    first, end = _characters(fold_texts(pa.array(["".join(pieces)]), view, trace=True), view, spans).T
    return np.column_stack([cuts[owner[first]], cuts[owner[end - 1] + 1]])
