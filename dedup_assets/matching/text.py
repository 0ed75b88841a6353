"""Text to what every comparison uses: a SHA-256, and hashed units."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from dedup_assets.kernels import folding
from dedup_assets.kernels.folding import MAX_GROWTH, Folded
from dedup_assets.kernels.jit import Bytes, Hashes, Numbers, frozen
from dedup_assets.kernels.tokens import character_units, count_tokens, find_words, hash_words
from dedup_assets.kernels.vectors import LANES
from dedup_assets.matching.alphabet import alphabet, settle
from dedup_assets.workers import batches, room

PIECE_BYTES = 1 << 20  # text is folded, hashed and tokenised while it is still in the cache


@dataclass(frozen=True)
class View:
    """One way to normalise text and cut it into units."""

    fold_case: bool = True
    collapse: bool = True
    unit: Literal["word", "char", "code"] = "word"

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
    for rows in batches(np.diff(text_buffers(texts)[1]) + 1, PIECE_BYTES):
        piece = texts[rows]
        folded = fold_texts(piece, view)
        if folded.unsettled.any():
            settled = [
                settle(text, view.fold_case) if odd else text
                for text, odd in zip(piece.to_pylist(), folded.unsettled, strict=True)
            ]
            folded = fold_texts(pa.array(settled, pa.large_string()), view)
        characters[rows] = folded.characters
        text, starts, sha256 = folded.text.data, folded.starts, hashlib.sha256
        bounds = zip(starts[:-1].tolist(), (starts[1:] - 1).tolist(), strict=True)
        digests.append(b"".join([sha256(text[start:end]).digest() for start, end in bounds]))
        unit_starts, own = find_units(folded, view, sizes[rows])
        if view.unit != "char":
            hash_words(folded, unit_starts, own)
        count_tokens(own, sizes[rows], tokens[rows])
        units.append(own.copy())
    return Prepared(np.frombuffer(b"".join(digests), np.uint8).reshape(count, 32), characters, tokens, sizes, units)


def text_buffers(texts: pa.Array) -> tuple[Bytes, Numbers]:
    """Return a string array's bytes, and where each string starts in them."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64 if pa.types.is_large_string(texts.type) else np.int32)
    bounds = bounds[texts.offset : texts.offset + len(texts) + 1].astype(np.int64)
    return frozen(np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]), bounds - bounds[0]


def fold_texts(texts: pa.Array, view: View, trace: bool = False) -> Folded:
    """Normalise into this thread's buffers, which the next call overwrites."""
    data, offsets = text_buffers(texts)
    count, size = len(texts), MAX_GROWTH * len(data) + len(texts) + 2 * LANES
    folded = Folded(
        text=room("text", size, np.uint8),
        kinds=room("kinds", size, np.uint8),
        starts=np.empty(count + 1, np.int64),
        characters=np.empty(count, np.int64),
        unsettled=np.empty(count, np.bool_),
        origins=room("origins", len(data) + 1 if trace else 0, np.int64, 3),
    )
    folding.fold(data, offsets, alphabet(view.fold_case), view.collapse, folded)
    if view.unit == "code":
        folding.split_code(folded)
    return folded


def find_units(folded: Folded, view: View, sizes: Numbers) -> tuple[Hashes, Hashes]:
    """Count each record's units. Return where they start and, for words still unhashed, the units, in lent buffers."""
    starts, units = (room(name, folded.starts[-1] + LANES, np.uint32) for name in ("starts", "units"))
    count = (character_units if view.unit == "char" else find_words)(folded, starts, units, sizes)
    return starts[:count], units[:count]
