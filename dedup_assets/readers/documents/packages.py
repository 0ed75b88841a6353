"""Zip archives of XML: EPUB, DOCX and IDML."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from lxml import etree

from dedup_assets.readers.documents import (
    CHAPTER_BREAK,
    FEWEST_CHARACTERS,
    PAGE_BREAK,
    SHIFTED,
    Document,
    with_figures_apart,
)
from dedup_assets.readers.documents.trees import Element, local_name, parse_xml
from dedup_assets.readers.documents.web import decoded_page, html_text
from dedup_assets.readers.files import Archive, Source
from dedup_assets.store.records import ATTACHMENTS

_PICTURE = re.compile(r"\.(png|jpe?g|gif|tiff?|bmp|webp|emf|wmf)$", re.I)
_LONGEST_CAPTION = 1000  # characters for each picture. A text with fewer may only be a cover note.
_WORD_PICTURES = ("/image", "/chart", "/oleObject", "/package")
_WORD_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "lastRenderedPageBreak": PAGE_BREAK}
_WORD_UNSEEN = {"del", "moveFrom", "Fallback", "pPr", "rPr"}


@contextmanager
def _opened(source: Source) -> Iterator[Archive]:
    with source.unpacked() as path, source.reading(), Archive(source, path) as archive:
        yield archive


def _tree(archive: Archive, name: str) -> Element:
    return parse_xml(archive.source, archive.part(name), name)


def _attribute(element: Element, name: str) -> str:
    return next((str(value) for key, value in element.items() if str(key).rpartition("}")[2] == name), "")


def _illustrated(archive: Archive, text: str, pictures: set[str]) -> Document:
    """Pictures with a few words beside them are known by their bytes. With a short text, they must match as well."""
    length = len(text.strip())
    if length >= _LONGEST_CAPTION * len(pictures):
        return Document(text)
    if length < FEWEST_CHARACTERS:
        return Document("")
    hashes = {hashlib.sha256(archive.part(name)).hexdigest() for name in pictures}
    return Document(text, {ATTACHMENTS: " ".join(sorted(hashes))})


def read_epub(source: Source) -> Iterator[Document]:
    """Each file of the reading order is a chapter."""
    with _opened(source) as archive:
        path = next(_tree(archive, "META-INF/container.xml").iter("{*}rootfile")).get("full-path", "")
        package = _tree(archive, path)
        locked = set()
        if "META-INF/encryption.xml" in archive.namelist():
            references = _tree(archive, "META-INF/encryption.xml").iter("{*}CipherReference")
            locked = {unquote(each.get("URI", "")) for each in references}
        items = {item.get("id"): item for item in package.iter("{*}item")}
        chapters = []
        for item in (items[each.get("idref")] for each in package.iter("{*}itemref")):
            name = posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(item.get("href", ""))))
            if name in locked:
                raise source.fault("it is locked by DRM.")
            if "html" in item.get("media-type", ""):
                data = archive.part(name)
                markup = decoded_page(source, data, None if b"encoding=" in data[:200] else "utf-8")
                chapters.append(html_text(markup, xhtml=True).replace(CHAPTER_BREAK, ""))
        pictures = set(filter(_PICTURE.search, archive.namelist()))
        yield _illustrated(archive, f"\n{CHAPTER_BREAK}".join(filter(None, chapters)), pictures)


def read_docx(source: Source) -> Iterator[Document]:
    """Read the body and the notes, with tracked changes accepted. Headers, footers and comments go."""
    with _opened(source) as archive:
        relations = _tree(archive, "_rels/.rels")
        documents = (each for each in relations if each.get("Type", "").endswith("/officeDocument"))
        main = next(documents).get("Target", "").lstrip("/")
        notes = [name for name in ("word/footnotes.xml", "word/endnotes.xml") if name in archive.namelist()]
        styles = _tree(archive, "word/styles.xml").iter("{*}name") if "word/styles.xml" in archive.namelist() else []
        named = (each.getparent() for each in styles if _attribute(each, "val").lower() == "heading 1")
        headings = {"Heading1", *(_attribute(style, "styleId") for style in named if style is not None)}
        text = "".join(piece for name in (main, *notes) for piece in _word_text(_tree(archive, name), headings))
        pictures = {each for name in (main, *notes) for each in _word_pictures(archive, name)}
        yield _illustrated(archive, re.sub(r"\f\s*\f", "\f", with_figures_apart(text)).strip("\n"), pictures)


def _word_pictures(archive: Archive, part: str) -> Iterator[str]:
    """Name what one part shows beside its text. The file's thumbnail and a header's logo belong to other parts."""
    folder, name = posixpath.split(part)
    listing = posixpath.join(folder, "_rels", f"{name}.rels")
    if listing in archive.NameToInfo:
        for each in _tree(archive, listing):
            target = posixpath.normpath(posixpath.join(folder, unquote(each.get("Target", "")))).lstrip("/")
            if each.get("Type", "").endswith(_WORD_PICTURES) and target in archive.NameToInfo:
                yield target


def _word_text(root: Element, headings: set[str]) -> Iterator[str]:
    walk = etree.iterwalk(root, ("start", "end"))
    for event, element in walk:
        tag = local_name(element)
        if event == "end":
            if tag == "p":
                yield "\n"
        elif tag in _WORD_UNSEEN:
            walk.skip_subtree()
            for each in element.iterchildren("{*}pStyle"):
                if _attribute(each, "val") in headings:
                    yield CHAPTER_BREAK
            for each in element.iterchildren("{*}vertAlign"):
                if _attribute(each, "val") != "baseline":
                    yield SHIFTED
        elif tag == "t":
            yield element.text or ""
        else:
            yield PAGE_BREAK if tag == "br" and _attribute(element, "type") == "page" else _WORD_MARKS.get(tag, "")


def read_idml(source: Source) -> Iterator[Document]:
    """Each story is a chapter. Those on master pages are running heads, and go."""
    with _opened(source) as archive:
        design = _tree(archive, "designmap.xml")
        masters = (_tree(archive, each.get("src", "")) for each in design.iter("{*}MasterSpread"))
        furniture = {frame.get("ParentStory") for master in masters for frame in master.iter("TextFrame")}
        stories = []
        for root in (_tree(archive, each.get("src", "")) for each in design.iter("{*}Story") if each.get("src")):
            for story in (each for each in root.iter("Story") if each.get("Self") not in furniture):
                for unseen in [*story.iter("Note"), *story.iterfind(".//Change[@ChangeType='DeletedText']")]:
                    unseen.clear()
                parts = story.iter("Content", "Br", "ParagraphStyleRange")
                lines = "".join(each.text or "" if each.tag == "Content" else "\n" for each in parts).splitlines()
                stories.append("\n".join(filter(str.strip, lines)))
        yield Document(f"\n{CHAPTER_BREAK}".join(filter(None, stories)))
