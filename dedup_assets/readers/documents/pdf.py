"""PDF, through PDFium."""

from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_PAGEOBJ_IMAGE

from dedup_assets.readers.documents import CHAPTER_BREAK, FEWEST_CHARACTERS, PAGE_BREAK, Document
from dedup_assets.readers.documents.furniture import without_furniture
from dedup_assets.readers.files import Source
from dedup_assets.readers.sandbox import allow_time

_TAIL = 4096


def read_pdf(source: Source) -> Iterator[Document]:
    """Chapters are the top entries of the outline. A file that is mostly scans with no text layer has no text."""
    with source.unpacked() as path, path.open("rb") as file:
        start = file.read(_TAIL)
        if b"%PDF-" not in start:
            raise source.fault("it is no PDF file, whatever its name says." if start else "it is empty.")
        file.seek(max(path.stat().st_size - _TAIL, 0))
        if b"%%EOF" not in file.read():  # PDFium would give the pages that it can piece together
            raise source.fault("it is no whole PDF file: its end is missing.")
        try:
            with closing(pdfium.PdfDocument(file)) as document:
                pages, scans = zip(*(_page(document[place]) for place in range(len(document))), strict=True)
                targets = (entry.get_dest() for entry in document.get_toc(max_depth=1))
                chapters = {target.get_index() for target in targets if target}
        except pdfium.PdfiumError as error:
            if getattr(error, "err_code", None) == FPDF_ERR_PASSWORD:
                raise source.fault("it is locked with a password.") from None
            raise source.fault(f"it is no valid PDF file ({error})") from None
    stripped = without_furniture(pages, source.options.furniture == "keep")
    texts = ["" if scan else text for text, scan in zip(stripped, scans, strict=True)]
    whole = PAGE_BREAK.join(CHAPTER_BREAK + text if place in chapters else text for place, text in enumerate(texts))
    yield Document("" if 2 * sum(scans) >= len(pages) else whole)


def _page(page: pdfium.PdfPage) -> tuple[str, bool]:
    allow_time(0)
    with closing(page), closing(page.get_textpage()) as layer:
        text = layer.get_text_range().replace("\r\n", "\n").replace("\f", " ").replace("\0", "")
        if len(text) >= FEWEST_CHARACTERS:
            return text, False
        bounds = (each.get_bounds() for each in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
        area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
        return text, 4 * area > page.get_width() * page.get_height()
