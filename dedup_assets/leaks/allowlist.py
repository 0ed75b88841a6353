"""Reviewed phrases: those that never count as a leak, and those that always do."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dedup_assets.errors import DedupError
from dedup_assets.leaks.fields import SHORTEST
from dedup_assets.matching.collection import Collection
from dedup_assets.runtime.workers import Workers
from dedup_assets.text.view import View

_FORCED = "!"


@dataclass(frozen=True)
class Allowlist:
    """A file's lines, as tokens."""

    cleared: Collection
    forced: Collection

    @classmethod
    def of(cls, text: str, scratch: Path) -> "Allowlist":
        """Read one phrase from each line. An exclamation mark in front forces it to count."""
        lines = [line.strip() for line in text.split("\n")]
        cleared = pa.array([line for line in lines if not line.startswith(_FORCED)], pa.large_string())
        forced = pa.array([line for line in lines if line.startswith(_FORCED)], pa.large_string())
        allowlist = cls(*(Collection.of_texts(each, View(), scratch, Workers()) for each in (cleared, forced)))
        short = np.flatnonzero(allowlist.forced.tokens < SHORTEST)
        if len(short):
            raise DedupError(f'decontam.allowlist: "{forced[short[0]]}" has under {SHORTEST} tokens, too few to count.')
        return allowlist
