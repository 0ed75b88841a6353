"""How text is compared. Settings and commands import this, so it must not load numba."""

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
        case = "" if self.fold_case else "-cased"
        spacing = "" if self.collapse else "-spaced"
        return f"{self.unit}{case}{spacing}"
