"""One small reader for each format of document. Each takes a `Source` and yields `Document`s."""

import re
from dataclasses import dataclass, field

PAGE_BREAK = "\f"
CHAPTER_BREAK = "\x1d"
FEWEST_CHARACTERS = 100  # on a page with a picture. Less is a stamp or a caption, and does not say what the file is.
SHIFTED = "\ufdd2"  # a non-character, which marks the start of a superscript or subscript

_SHIFTED_FIGURE = re.compile(rf"{SHIFTED}(?<=\d{SHIFTED})(?=[-+\u2212]?\d)")


@dataclass(frozen=True)
class Document:
    """A file's text, with its breaks marked. Or one message or page of several, which has a `number`."""

    text: str
    columns: dict[str, str | None] = field(default_factory=dict)
    number: int | None = None


def with_figures_apart(text: str) -> str:
    """Ten squared is `10^2`, and not 102. Elsewhere, as in "1st" and "H2O", a shift leaves the word whole."""
    return _SHIFTED_FIGURE.sub("^", text).replace(SHIFTED, "") if SHIFTED in text else text
