"""Text and Markdown."""

import re
from collections.abc import Iterator

from dedup_assets.readers.documents import PAGE_BREAK, Document
from dedup_assets.readers.documents.furniture import without_furniture
from dedup_assets.readers.documents.web import html_text
from dedup_assets.readers.files import Source

_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n(?:---|\.\.\.)\n", re.S)


def read_text(source: Source) -> Iterator[Document]:
    """A text stays as it is, unless form feeds show that it was printed."""
    text = _lines(source)
    printed = PAGE_BREAK in text.strip()
    yield Document(
        PAGE_BREAK.join(without_furniture(text.removesuffix(PAGE_BREAK).split(PAGE_BREAK))) if printed else text
    )


def read_markdown(source: Source) -> Iterator[Document]:
    """Read what the page would show."""
    from markdown_it import MarkdownIt

    renderer = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    yield Document(html_text(renderer.render(_FRONT_MATTER.sub("", _lines(source)))))


def _lines(source: Source) -> str:
    return source.decode(source.data()).replace("\r\n", "\n").replace("\r", "\n")
