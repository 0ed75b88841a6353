"""The ways to normalise text."""

from dataclasses import dataclass
from typing import Literal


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
