"""What runs in the sandbox: many documents into a few shards, or one spreadsheet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from dedup_assets.errors import DedupError
from dedup_assets.readers.columns import Wanted
from dedup_assets.readers.documents import CHAPTER_BREAK, PAGE_BREAK, Document
from dedup_assets.readers.files import BadInputError, Rejection, Source
from dedup_assets.readers.formats import OPAQUE
from dedup_assets.readers.pieces import Piece, StoredPieces, path_columns, store
from dedup_assets.readers.sandbox import allow_time
from dedup_assets.settings.model import Input
from dedup_assets.store.records import FILE, FILE_HASH, LONGEST_TEXT, SHARD_BYTES, SHARD_RECORDS

_MODULES = {"text": "plain", "markdown": "plain", "html": "web", "xml": "trees", "pdf": "pdf", "warc": "crawls"}
_MODULES |= dict.fromkeys(["epub", "docx", "idml"], "packages") | dict.fromkeys(["eml", "mbox"], "mail")


@dataclass(frozen=True)
class Copies:
    """Files with the same bytes. Only the first, at `path`, is parsed."""

    names: list[str]
    label: str
    path: str
    format: str
    sha256: str
    size: int


@contextmanager
def _parsing(source: Source) -> Iterator[None]:
    """A parser meets a broken file with whatever error comes first."""
    try:
        with source.reading():
            yield
    except (DedupError, MemoryError, OSError):
        raise
    except Exception as error:
        raise source.fault(
            f"it is no valid {source.format} file ({type(error).__name__}: {str(error)[:200]})."
        ) from None


def read_documents(batch: Sequence[Copies], options: Input, target: Path) -> StoredPieces:
    """Store the records of some files. A mailbox or a crawl comes alone, and may fill many shards."""
    pieces, rejected, rows, size = list[Piece](), list[Rejection](), list[dict[str, str | None]](), 0

    def flush() -> None:
        names = dict.fromkeys(name for layout in dict.fromkeys(map(tuple, rows)) for name in layout)
        table = pa.table({name: pa.array([row.get(name) for row in rows], pa.large_string()) for name in names})
        pieces.extend(store(table, batch[0].names[0], target.with_stem(f"{target.stem}-{len(pieces):05}"), True))
        rows.clear()

    for copies in batch:
        source, before = Source(copies.names[0], copies.label, Path(copies.path), copies.format, options), len(rows)
        allow_time(copies.size)
        try:
            for suffix, document in _records(source):
                for name in copies.names:
                    rows.append(_row(copies, name, suffix, document, options))
                    size += len(document.text)
                if len(batch) == 1 and (size > SHARD_BYTES or len(rows) >= SHARD_RECORDS):
                    flush()
                    size = 0
            rejected += [
                Rejection(name, each.line, each.reason, each.content)
                for name in copies.names
                for each in source.rejected
            ]
        except BadInputError as error:
            if options.on_error == "fail":
                raise
            del rows[before:]
            reasons = [
                Rejection(name, None, str(error).removeprefix(copies.label).lstrip(":, ")) for name in copies.names
            ]
            if len(batch) == 1:
                return StoredPieces([], reasons)
            rejected += reasons
        if size > SHARD_BYTES:
            flush()
            size = 0
    allow_time(SHARD_BYTES)
    flush()
    return StoredPieces(pieces, rejected)


def read_spreadsheet(source: Source, wanted: Wanted, target: Path) -> StoredPieces:
    """Store one workbook."""
    from dedup_assets.readers.spreadsheets import sheet_tables

    allow_time(source.path.stat().st_size)
    with _parsing(source):
        tables = enumerate(sheet_tables(source, wanted, target.parent))
        stored = (store(table, source.name, target.with_stem(f"{target.stem}-{place:05}")) for place, table in tables)
        return StoredPieces([piece for pieces in stored for piece in pieces])


@cache
def _reader(name: str) -> Callable[[Source], Iterator[Document]]:
    read: Callable[[Source], Iterator[Document]] = getattr(
        import_module(f"{__package__}.{_MODULES[name]}"), f"read_{name}"
    )
    return read


def _records(source: Source) -> Iterator[tuple[str, Document]]:
    """Yield each record, with what its id has after the file's name."""
    if source.format == OPAQUE:
        with source.reading(), source.path.open("rb"):
            yield "", Document("")
        return
    unit = source.options.unit
    mark = {"page": PAGE_BREAK, "chapter": CHAPTER_BREAK}.get(unit)
    with _parsing(source):
        for document in _reader(source.format)(source):
            if len(document.text) > LONGEST_TEXT // 4 and len(document.text.encode()) > LONGEST_TEXT:
                raise source.fault(f"its text has over {LONGEST_TEXT:,} bytes, which is the limit.")
            own = f"#{document.number}" if document.number else ""
            if not mark or mark not in document.text or not document.text.strip():
                yield own, Document(_unmarked(document.text), document.columns)
                continue
            parts = [_unmarked(part).strip("\n") for part in document.text.split(mark)]
            for number, part in enumerate(parts if unit == "page" else filter(str.strip, parts), 1):
                if part.strip():
                    yield f"{own}#{unit}={number}", Document(part, document.columns)


def _unmarked(text: str) -> str:
    text = text.replace(f"\n{CHAPTER_BREAK}", "\n").replace(CHAPTER_BREAK, "").replace(PAGE_BREAK, "\n")
    return text if text.strip() else ""


def _row(copies: Copies, name: str, suffix: str, document: Document, options: Input) -> dict[str, str | None]:
    row: dict[str, str | None] = {
        "id": name + suffix,
        "text": document.text,
        FILE: name,
        "format": copies.format,
        FILE_HASH: copies.sha256,
    }
    return {
        **row,
        **document.columns,
        **{key: value for key, value in folder_columns(name, options).items() if key not in row},
    }


def folder_columns(name: str, options: Input) -> dict[str, str]:
    """Return the columns that a file's path gives it."""
    top = {"source": name.partition("/")[0]} if options.source == "folder" and "/" in name else {}
    return top | path_columns(name) if "=" in name else top
