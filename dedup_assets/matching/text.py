"""Text to what every comparison uses: a SHA-256, and hashed units."""

import hashlib
import threading
import unicodedata
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa

from dedup_assets.kernels import folding
from dedup_assets.kernels.folding import JOINS_PREVIOUS, MAX_GROWTH, Folded
from dedup_assets.kernels.jit import Bytes, Hashes, Numbers, frozen
from dedup_assets.kernels.tokens import character_units, word_units
from dedup_assets.kernels.vectors import LANES
from dedup_assets.matching.alphabet import alphabet, settle
from dedup_assets.workers import batches

_PIECE_BYTES = 1 << 20  # text is folded, hashed and tokenised while it is still in the cache
_KEPT_ROOM = 2 * MAX_GROWTH * _PIECE_BYTES

_scratch = threading.local()


@dataclass(frozen=True)
class View:
    """One way to normalise text and cut it into units."""

    fold_case: bool = True
    collapse: bool = True
    unit: Literal["word", "char"] = "word"

    @property
    def name(self) -> str:
        """A name for files and tables."""
        return "-".join([self.unit, *["cased"] * (not self.fold_case), *["spaced"] * (not self.collapse)])


@dataclass(frozen=True)
class Prepared:
    """A batch of records in one view. `sizes` counts each one's units."""

    digests: Bytes
    characters: Numbers
    tokens: Numbers
    sizes: Numbers
    units: list[Hashes]


def prepare(texts: pa.Array, view: View) -> Prepared:
    """Normalise, hash and tokenise a string array of valid UTF-8 with no nulls."""
    count = len(texts)
    characters, tokens, sizes = (np.empty(count, np.int64) for _ in range(3))
    digests, units = [], []
    for rows in batches(np.diff(_buffers(texts)[1]) + 1, _PIECE_BYTES):
        piece = texts[rows]
        folded = _fold(piece, view)
        if folded.unsettled.any():
            settled = [
                settle(text, view.fold_case) if odd else text
                for text, odd in zip(piece.to_pylist(), folded.unsettled, strict=True)
            ]
            folded = _fold(pa.array(settled, pa.large_string()), view)
        characters[rows] = folded.characters
        text, starts, sha256 = folded.text.data, folded.starts, hashlib.sha256
        bounds = zip(starts[:-1].tolist(), (starts[1:] - 1).tolist(), strict=True)
        digests.append(b"".join([sha256(text[start:end]).digest() for start, end in bounds]))
        units.append(_tokenize(folded, view, sizes[rows], tokens[rows], np.empty(0, np.int64)))
    return Prepared(np.frombuffer(b"".join(digests), np.uint8).reshape(count, 32), characters, tokens, sizes, units)


def unit_spans(text: str, view: View) -> Numbers:
    """Return each unit's start and end in the characters of the original text."""
    starts = np.arange(len(text) + 1)
    ends = starts + 1
    folded = _fold(pa.array([text]), view, trace=True)
    if folded.unsettled[0]:
        # Characters that act on each other are settled together, and share one span.
        traits = alphabet(view.fold_case).traits
        alone = [
            not (traits[ord(each)] & (JOINS_PREVIOUS | 255 << 16) or unicodedata.category(each) == "Cf")
            for each in text[1:]
        ]
        cuts = np.flatnonzero([True, *alone, True])
        pieces = [settle(text[start:end], view.fold_case) for start, end in pairwise(cuts)]
        starts, ends = (np.repeat(edge, list(map(len, pieces))) for edge in (cuts[:-1], cuts[1:]))
        folded = _fold(pa.array(["".join(pieces)]), view, trace=True)
    spans = np.empty(2 * folded.starts[1], np.int64)
    count = len(_tokenize(folded, view, np.empty(1, np.int64), np.empty(1, np.int64), spans))
    first, last = folded.origins[spans[: 2 * count]].reshape(count, 2).T
    return np.column_stack([starts[first], ends[last]])


def _buffers(texts: pa.Array) -> tuple[Bytes, Numbers]:
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64 if pa.types.is_large_string(texts.type) else np.int32)
    bounds = bounds[texts.offset : texts.offset + len(texts) + 1].astype(np.int64)
    return frozen(np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]), bounds - bounds[0]


def _room(name: str, size: int) -> Bytes:
    """Lend this thread's buffer: fresh pages from the system would cost more than the work done in them."""
    if size > _KEPT_ROOM:
        return np.empty(size, np.uint8)
    if not hasattr(_scratch, name):
        setattr(_scratch, name, np.empty(_KEPT_ROOM, np.uint8))
    buffer: Bytes = getattr(_scratch, name)
    return buffer[:size]


def _fold(texts: pa.Array, view: View, trace: bool = False) -> Folded:
    data, offsets = _buffers(texts)
    count, room = len(texts), MAX_GROWTH * len(data) + len(texts) + 2 * LANES
    folded = Folded(
        text=_room("text", room),
        kinds=_room("kinds", room),
        starts=np.empty(count + 1, np.int64),
        characters=np.empty(count, np.int64),
        unsettled=np.empty(count, np.bool_),
        origins=np.empty(room if trace else 0, np.int64),
    )
    folding.fold(data, offsets, alphabet(view.fold_case), view.collapse, folded)
    return folded


def _tokenize(folded: Folded, view: View, sizes: Numbers, tokens: Numbers, spans: Numbers) -> Hashes:
    units = _room("units", 4 * (folded.starts[-1] + 1)).view(np.uint32)
    count = (word_units if view.unit == "word" else character_units)(folded, units, sizes, tokens, spans)
    return units[:count].copy()
