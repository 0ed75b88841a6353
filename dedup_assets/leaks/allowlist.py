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
        chosen = [[line for line in lines if line.startswith(_FORCED) == forced] for forced in (False, True)]
        cleared, forced = (
            Collection.of_texts(pa.array(each, pa.large_string()), View(), scratch, Workers()) for each in chosen
        )
        if len(short := np.flatnonzero(forced.tokens < SHORTEST)):
            raise DedupError(
                f'decontam.allowlist: "{chosen[1][short[0]]}" has under {SHORTEST} tokens, too few to count.'
            )
        return cls(cleared, forced)
