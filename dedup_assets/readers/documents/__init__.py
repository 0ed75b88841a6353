"""One small reader for each format of document. Each takes a `Source` and yields `Document`s."""

from dataclasses import dataclass, field

PAGE_BREAK, CHAPTER_BREAK = "\f", "\x1d"
FEWEST_CHARACTERS = 100  # on a page with a picture. Less is a stamp or a caption, and does not say what the file is.


@dataclass(frozen=True)
class Document:
    """A file's text, with its breaks marked. Or one message or page of several, which has a `number`."""

    text: str
    columns: dict[str, str | None] = field(default_factory=dict)
    number: int | None = None
