"""The S-curve: how many bands of how many rows make a pair at the threshold a candidate."""

import math
from dataclasses import dataclass

WANTED_RECALL = 0.99
_USUAL_PERMUTATIONS = 128
_MOST_BANDS = 256


@dataclass(frozen=True)
class Scheme:
    """How records are signed. Those under `min_tokens` get no signature."""

    width: int
    bands: int
    rows: int
    min_tokens: int

    @property
    def name(self) -> str:
        """A name for files."""
        return f"{self.width}gram-{self.bands}x{self.rows}-from{self.min_tokens}"


def candidate_probability(similarity: float, bands: int, rows: int) -> float:
    """Return the chance that a pair of this Jaccard similarity shares a band."""
    return 1 - (1 - similarity**rows) ** bands


def choose_bands(threshold: float, bands: int | None = None, rows: int | None = None) -> tuple[int, int]:
    """Fill in whichever of bands and rows is missing, with the steepest curve that reaches WANTED_RECALL."""
    if rows:
        return bands or _bands_needed(threshold, rows), rows
    for steepest in range(_USUAL_PERMUTATIONS, 1, -1):
        allowed = bands or _USUAL_PERMUTATIONS // steepest
        if candidate_probability(threshold, allowed, steepest) >= WANTED_RECALL:
            return allowed, steepest
    # Bands of one row match on any common shingle, so a low threshold gets a longer signature first.
    rows = 2 if not bands and _bands_needed(threshold, 2) <= _MOST_BANDS else 1
    return bands or _bands_needed(threshold, rows), rows


def _bands_needed(threshold: float, rows: int) -> int:
    hit = max(threshold**rows, 1e-12)
    return 1 if hit == 1 else math.ceil(math.log(1 - WANTED_RECALL) / math.log1p(-hit))
