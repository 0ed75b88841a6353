"""From places among a record's units back to characters of its original text."""

import unicodedata
from itertools import pairwise

import numpy as np
import pyarrow as pa

from dedup_assets.kernels.folding import JOINS_PREVIOUS, Folded
from dedup_assets.kernels.jit import Numbers
from dedup_assets.kernels.tokens import last_bytes
from dedup_assets.runtime.workers import batches
from dedup_assets.text.normalization import alphabet, foreign_runs, settle_run
from dedup_assets.text.strings import strings_of
from dedup_assets.text.tokens import PIECE_BYTES, find_units, fold_texts
from dedup_assets.text.view import View


def locate(texts: pa.Array, view: View, spans: Numbers) -> Numbers:
    """Turn sorted rows of text number, first unit and end unit into rows of first and end character."""
    found = np.empty((len(spans), 2), np.int64)
    wanted = np.unique(spans[:, 0])
    if len(wanted) < len(texts):
        texts = texts.take(wanted)
        spans = np.column_stack([wanted.searchsorted(spans[:, 0]), spans[:, 1:]])
    for piece in batches(np.diff(strings_of(texts).offsets) + 1, PIECE_BYTES):
        rows = slice(*spans[:, 0].searchsorted([piece.start, piece.stop]))
        if rows.stop > rows.start:
            folded = fold_texts(texts[piece], view, trace=True)
            found[rows] = _characters(folded, view, spans[rows] - [piece.start, 0, 0])
            for number in np.intersect1d(np.flatnonzero(folded.unsettled) + piece.start, spans[rows, 0]):
                own = slice(*spans[:, 0].searchsorted([number, number + 1]))
                found[own] = _in_unsettled(texts[number].as_py(), view, spans[own] - [number, 0, 0])
    return found


def _characters(folded: Folded, view: View, spans: Numbers) -> Numbers:
    sizes = np.empty(len(folded.characters), np.int64)
    starts, _ = find_units(folded, view, sizes)
    if not len(starts):
        return np.zeros((len(spans), 2), np.int64)
    # Clipped, because an unsettled text can have other units here than it has in the end.
    places = (np.cumsum(sizes) - sizes)[spans[:, :1]] + spans[:, 1:] - np.array([0, 1])
    first_and_last = starts.take(places, mode="clip").astype(np.int64)
    origins = folded.origins[1 : folded.origins[0, 0] + 1]
    if view.unit != "char":
        lasts = first_and_last[:, 1].copy()
        last_bytes(folded, lasts)
        first_and_last[:, 1] = lasts
    step = origins[np.maximum(np.ascontiguousarray(origins[:, 0]).searchsorted(first_and_last, "right") - 1, 0)]
    characters: Numbers = step[..., 2] + np.maximum(first_and_last - step[..., 1] + 1, 0)
    characters[:, 1] += 1
    return characters


def _in_unsettled(text: str, view: View, spans: Numbers) -> Numbers:
    """Characters that act on each other are settled together, and share one span."""
    traits = alphabet(view.fold_case).traits
    sizes = []
    pieces = []
    done = 0
    for start, end in foreign_runs(text):
        joined = [
            traits[ord(each)] & (JOINS_PREVIOUS | 255 << 16) or unicodedata.category(each) == "Cf"
            for each in text[start:end]
        ]
        cuts = [start, *(start + place for place in range(1, end - start) if not joined[place]), end]
        sizes += [start - done, *np.diff(cuts)]
        pieces += [text[done:start], *(settle_run(text[first:last], view.fold_case) for first, last in pairwise(cuts))]
        done = end
    pieces.append(text[done:])
    original, settled = np.cumsum([0, *sizes, len(text) - done]), np.cumsum([0, *map(len, pieces)])
    places = _characters(fold_texts(pa.array(["".join(pieces)]), view, trace=True), view, spans) - [0, 1]
    owners = settled.searchsorted(places, "right") - 1
    unchanged = (np.diff(original) == np.diff(settled))[owners]
    exact = original[owners] + places - settled[owners] + [0, 1]
    return np.asarray(np.where(unchanged, exact, original[owners + np.array([0, 1])]))
