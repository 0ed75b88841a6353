"""The registry of input formats. To add one, write its reader and `register` it here.

Settings are validated against the registry, so it lies below the readers and imports one only when it is used.
"""

import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any


@dataclass(frozen=True)
class Format:
    """`suffixes` are parted by spaces, and one without a dot is a whole file name. `reader` is `module:function`."""

    name: str
    suffixes: str
    reader: str

    @cached_property
    def read(self) -> Callable[..., Iterator[Any]]:
        """The reader. A module with a leading dot lies in `dedup_assets.readers`."""
        read: Callable[..., Iterator[Any]] = pkgutil.resolve_name(re.sub(r"^\.", "dedup_assets.readers.", self.reader))
        return read


@dataclass(frozen=True)
class TableFormat(Format):
    """Its reader takes a `Source` and the `Wanted` columns, and yields functions that each return an Arrow table."""

    sandboxed: bool = False  # a bad file could crash its parser
    ragged: bool = False  # a later row may bring a new column


@dataclass(frozen=True)
class DocumentFormat(Format):
    """Its reader takes a `Source` and yields `Document`s. It always runs in the sandbox."""

    cost: int = 2  # of parsing a byte, where HTML is 1
    container: bool = False  # one file holds any number of documents


FORMATS: dict[str, Format] = {}
_BY_SUFFIX: dict[str, str] = {}
OPAQUE = "other"  # no text is read from it, so it matches by its bytes


def register(added: Format) -> None:
    """Make a format known to the settings, to the search for files and to reading."""
    FORMATS[added.name] = added
    _BY_SUFFIX.update(dict.fromkeys(added.suffixes.split(), added.name))


register(TableFormat("parquet", ".parquet .pq", ".columnar:parquet_chunks"))
register(TableFormat("json", ".jsonl .ndjson .json", ".json_lines:json_chunks", ragged=True))
register(TableFormat("csv", ".csv", ".delimited:delimited_chunks"))
register(TableFormat("tsv", ".tsv .tab", ".delimited:delimited_chunks"))
register(TableFormat("arrow", ".arrow .arrows .feather .ipc", ".columnar:arrow_chunks"))
register(TableFormat("xlsx", ".xlsx .xlsm .xls .ods", ".spreadsheets:sheet_chunks", sandboxed=True))
register(TableFormat("duckdb", ".duckdb .ddb", ".columnar:duckdb_chunks"))
register(DocumentFormat("text", ".txt .text .rst .tex .log", ".documents.plain:read_text"))
register(DocumentFormat("markdown", ".md .markdown", ".documents.plain:read_markdown", cost=16))
register(DocumentFormat("html", ".html .htm .xhtml", ".documents.web:read_html", cost=1))
register(DocumentFormat("xml", ".xml", ".documents.trees:read_xml"))
register(DocumentFormat("pdf", ".pdf", ".documents.pdf:read_pdf", cost=8))
register(DocumentFormat("epub", ".epub", ".documents.packages:read_epub", cost=8))
register(DocumentFormat("docx", ".docx .docm", ".documents.packages:read_docx", cost=8))
register(DocumentFormat("idml", ".idml", ".documents.packages:read_idml", cost=8))
register(DocumentFormat("eml", ".eml", ".documents.mail:read_eml", cost=8))
register(DocumentFormat("mbox", ".mbox .mbx mbox", ".documents.mail:read_mbox", container=True))
register(DocumentFormat("warc", ".warc .wet", ".documents.crawls:read_warc", container=True))
register(DocumentFormat(OPAQUE, "", ".documents.batch:read_opaque", cost=0))

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".xz": "xz"}
_DESCRIPTION = re.compile(r"(readme|licen[cs]e|copying|notice|citation|changelog|authors|source)(\.\w+)?", re.I)
_METADATA = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}  # Hugging Face's


def is_table(format_name: str) -> bool:
    """Tell whether files of a format hold rows."""
    return isinstance(FORMATS[format_name], TableFormat)


def is_document(format_name: str) -> bool:
    """Tell whether text is extracted from files of a format."""
    return format_name != OPAQUE and not is_table(format_name)


def compression_of(name: str) -> str | None:
    """Return the compression that a file's name states."""
    return COMPRESSIONS.get(name[name.rfind(".") :].lower())


def bare_name(name: str) -> str:
    """Return a file's name without its folders and its compression."""
    name = name.rpartition("/")[2]
    return name.rpartition(".")[0] if compression_of(name) else name


def format_of(name: str, read_as: Mapping[str, str]) -> str:
    """Return a file's format. `read_as` gives those of further suffixes, which have no dot."""
    bare = bare_name(name)
    if bare in _METADATA:
        return OPAQUE
    suffix = bare[bare.rfind(".") :].lower() if "." in bare else ""
    return read_as.get(suffix[1:]) or _BY_SUFFIX.get(suffix or bare, OPAQUE)


def describes_data(name: str) -> bool:
    """Tell whether a file is of the kind that lies beside a data set to say what it is."""
    return bool(_DESCRIPTION.fullmatch(PurePosixPath(name).name))
