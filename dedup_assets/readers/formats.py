"""Which format a file has, by its name."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".xz": "xz"}
OPAQUE = "other"  # no text is read from it, so it matches by its bytes

TABLES = {
    "parquet": ".parquet .pq",
    "json": ".jsonl .ndjson .json",
    "csv": ".csv",
    "tsv": ".tsv .tab",
    "arrow": ".arrow .arrows .feather .ipc",
    "xlsx": ".xlsx .xlsm .xls .ods",
    "duckdb": ".duckdb .ddb",
}
DOCUMENTS = {
    "text": ".txt .text .rst .tex .log",
    "markdown": ".md .markdown",
    "html": ".html .htm .xhtml",
    "xml": ".xml",
    "pdf": ".pdf",
    "epub": ".epub",
    "docx": ".docx .docm",
    "idml": ".idml",
    "eml": ".eml",
    "mbox": ".mbox .mbx",
    "warc": ".warc .wet",
}
_BY_SUFFIX = {suffix: name for name, suffixes in (TABLES | DOCUMENTS).items() for suffix in suffixes.split()}
_DESCRIPTION = re.compile(r"(readme|licen[cs]e|copying|notice|citation|changelog|authors|source)(\.\w+)?", re.I)
_METADATA = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}  # Hugging Face's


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
    return read_as.get(suffix[1:]) or _BY_SUFFIX.get(suffix, "mbox" if bare == "mbox" else OPAQUE)


def describes_data(name: str) -> bool:
    """Tell whether a file is of the kind that lies beside a data set to say what it is."""
    return bool(_DESCRIPTION.fullmatch(PurePosixPath(name).name))
