"""Unit vectors, and the cache that spares embedding a text twice."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from dedup_assets.errors import DedupError
from dedup_assets.kernels.jit import Scores
from dedup_assets.semantic.models import Model
from dedup_assets.store.files import fingerprint
from dedup_assets.workers import Workers

if TYPE_CHECKING:
    from dedup_assets.semantic.embedder import Embedder

Vectors = NDArray[np.floating[Any]]

STORED = np.dtype("<f2")


def unit(vectors: Vectors) -> Vectors:
    """Scale rows to length 1. Zeros stay."""
    vectors = vectors.astype(np.float32, copy=False)
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-30))
    return scaled


def cosines(left: Vectors, right: Vectors) -> Scores:
    """Return the cosine of each pair of rows, rounded so that it is the same on every machine."""
    left, right = left.astype(np.float64), right.astype(np.float64)
    lengths = np.sqrt((left * left).sum(axis=-1) * (right * right).sum(axis=-1))
    found: Scores = ((left * right).sum(axis=-1) / np.maximum(lengths, 1e-30)).round(6)
    return found


def least_cosine(left: Vectors, right: Vectors) -> float:
    """Compare two records part by part, so that a long prompt does not outweigh its answer. Blank parts agree."""
    if left.shape != right.shape or not left.any():
        return -1
    return float(np.where(left.any(axis=1) | right.any(axis=1), cosines(left, right), 1).min())


def owner_of(text: str) -> int:
    """Hash the whole text of the record that a vector is made from, so that it can be forgotten with it."""
    return xxhash.xxh3_64_intdigest(text.encode()) >> 1


@dataclass(frozen=True)
class CachedModel:
    """A model behind one SQLite file in `folder`, if that is set. It is loaded only for texts that are not there."""

    model: Model
    folder: Path | None = None

    @cached_property
    def embedder(self) -> "Embedder":
        """The loaded model."""
        from dedup_assets.semantic.embedder import Embedder

        return Embedder(self.model)

    def embed(self, texts: Sequence[str], owners: Sequence[int], workers: Workers) -> Vectors:
        """Return a vector for each of one or more texts, in the precision that is stored."""
        keys = [xxhash.xxh3_128_digest(text.encode()) for text in texts]
        path = self.folder and self.folder / f"{fingerprint(self.model.revision)}.sqlite"
        try:
            with closing(_open(path)) as cache:
                asked = (cache.execute("SELECT key, vector FROM vectors WHERE key = ?", [key]) for key in keys)
                known = dict(row for rows in asked for row in rows)
                if missing := {key: row for row, key in enumerate(keys) if key not in known}:
                    made = self.embedder.embed([texts[row] for row in missing.values()], workers).astype(STORED)
                    known |= {key: vector.tobytes() for key, vector in zip(missing, made, strict=True)}
                    with cache:
                        rows = ((key, owners[row], known[key]) for key, row in missing.items())
                        cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
        except sqlite3.DatabaseError as error:
            raise DedupError(f"Cannot use the vector cache {path}: {error}. It is safe to delete.") from None
        return np.frombuffer(b"".join(known[key] for key in keys), STORED).reshape(len(keys), -1)


def forget_vectors(folder: Path, owners: Iterable[int]) -> None:
    """Erase what was made from some records, for every model."""
    paths = list(folder.glob("*.sqlite"))
    rows = [[owner] for owner in owners] if paths else []
    for path in paths:
        with closing(_open(path)) as cache:
            cache.executescript("PRAGMA secure_delete = ON; CREATE TEMP TABLE gone (owner INTEGER)")
            with cache:
                cache.executemany("INSERT INTO gone VALUES (?)", rows)
                cache.execute("DELETE FROM vectors WHERE owner IN gone")
            cache.execute("VACUUM")


def _open(path: Path | None) -> sqlite3.Connection:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(path or ":memory:", timeout=600)
    cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, owner INTEGER, vector BLOB)")
    return cache
