"""XML."""

from collections.abc import Iterator
from functools import cache
from html.entities import html5
from typing import Any

from lxml import etree
from w3lib.encoding import html_body_declared_encoding, read_bom

from dedup_assets.readers.documents import SHIFTED, Document, with_figures_apart
from dedup_assets.readers.documents.web import html_text
from dedup_assets.readers.files import Source

Element = etree._Element

_ALWAYS_APART = {"p", "para", "br", "lb", "li", "item", "listitem", "title", "head", "note", "footnote", "entry", "td"}
_PARAGRAPHS = {"p", "para", "simpara"}
_STANDARD = ("{http://www.w3.org/XML/", "{http://www.w3.org/2001/XMLSchema-instance}")
_SHIFTS = {"sup", "sub", "superscript", "subscript"}


@cache
def _usual_entities() -> str:
    named = {name[:-1]: value for name, value in html5.items() if name.endswith(";") and value not in "<>&\"'%"}
    return "".join(
        f'<!ENTITY {name} "{"".join(f"&#38;#{ord(each)};" for each in value)}">' for name, value in named.items()
    )


class _NoOutside(etree.Resolver):
    """Whatever DTD a document names, it gets HTML's entities, so no other file or address is ever opened."""

    def resolve(self, url: str | None, public_id: str | None, context: Any) -> Any:
        return self.resolve_string(_usual_entities(), context)


def parse_xml(source: Source, data: bytes, part: str = "") -> Element:
    """libxml2 refuses entities that expand out of proportion, and nesting over 2,048 deep."""
    has_declaration = data.lstrip().startswith(b"<?xml")
    declares = part or read_bom(data)[0] or (has_declaration and html_body_declared_encoding(data[:200]))
    parser = etree.XMLParser(
        encoding=None if declares else "utf-8",
        resolve_entities="internal",
        load_dtd=True,
        no_network=True,
        huge_tree=True,
        remove_comments=True,
        remove_pis=True,
    )
    parser.resolvers.add(_NoOutside())
    try:
        return etree.fromstring(data.lstrip(b" \t\r\n") if declares else source.decode(data).lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        cause = error.msg.partition(", line ")[0].strip()
        if part:
            raise source.fault(f"its part {part} is not valid XML ({cause}).") from None
        raise source.fault(f"not valid XML ({cause}).", error.lineno) from None


def local_name(element: Element) -> str:
    """Return a tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def read_xml(source: Source) -> Iterator[Document]:
    """An element gets a line of its own, unless it stands within running text.

    In prose, attributes are markup. A file without paragraphs or running text is data, and so is one whose attributes
    outweigh its text. There, their values are text.
    """
    root = parse_xml(source, source.data())
    if local_name(root) == "html":
        yield Document(html_text(etree.tostring(root, encoding="unicode"), xhtml=True))
        return
    pieces: list[str] = []
    running = [False]  # for each open element, whether it holds running text
    values: dict[int, str] = {}
    is_prose = False
    for event, element in etree.iterwalk(root, ("start", "end")):
        if event == "start":
            name = local_name(element)
            apart = not running[-1] or name in _ALWAYS_APART
            if apart:
                if given := _values(element):
                    values[len(pieces)] = given
                pieces.append("\f")
            elif name in _SHIFTS:
                pieces.append(SHIFTED)
            pieces.append(element.text or "")
            own = (element.text, *(child.tail for child in element))
            running.append(not apart or any(text and not text.isspace() for text in own))
            is_prose = is_prose or (running[-1] and (name in _PARAGRAPHS or len(element) > 0))
        else:
            running.pop()
            if not running[-1] or local_name(element) in _ALWAYS_APART:
                pieces.append("\f")
            pieces.append(element.tail or "")
    if not is_prose or sum(map(len, values.values())) > sum(map(len, map(str.strip, pieces))):
        for place, given in values.items():
            pieces[place] += f"{given} "
    lines = with_figures_apart("".join(pieces)).split("\f")
    yield Document("\n".join(filter(None, (" ".join(line.split()) for line in lines))))


def _values(element: Element) -> str:
    """Attributes have no order. Those of XML itself, such as xml:lang and xsi:schemaLocation, hold no data."""
    own = (value for key, value in sorted(element.items()) if not str(key).startswith(_STANDARD))
    return " ".join(map(str, own))
