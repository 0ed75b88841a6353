"""From the paths that a user gave to the files that are read."""

import glob
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from dedup_assets.errors import DedupError
from dedup_assets.store.files import checksum, read_json, write_json
from dedup_assets.workers import Workers

PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".json")
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
_FORMATS = "dedup reads Parquet (.parquet) and JSON Lines (.jsonl, also as .gz, .zst or .bz2)."
_DESCRIPTIONS = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json")  # Hugging Face puts these beside data
_HURRIED_BYTES = 1 << 28
_SETTLED_NS = 2_000_000_000  # a younger file could change again without its times changing


@dataclass(frozen=True)
class InputFile:
    """A file, or a table in memory, under the name that decisions give it."""

    name: str
    checksum: str
    content: Path | pa.Table

    @property
    def label(self) -> str:
        """What messages call it."""
        return short_path(self.content) if isinstance(self.content, Path) else self.name


@dataclass(frozen=True)
class Found:
    """The readable files that some paths stand for, and the names of the others."""

    paths: dict[str, Path]
    skipped: list[str] = field(default_factory=list)


def short_path(path: Path) -> str:
    """Give a path from the working folder, if it lies in there."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def format_suffix(path: Path) -> str:
    """Return the suffix that tells a file's format, in lower case."""
    return Path(path.stem if path.suffix.lower() in COMPRESSIONS else path.name).suffix.lower()


def set_name(path: Path) -> str:
    """Name an evaluation set after its file or folder."""
    while glob.has_magic(path.name) and not path.exists():
        path = path.parent
    return path.name if path.is_dir() else Path(path.stem if path.suffix.lower() in COMPRESSIONS else path.name).stem


def find_files(patterns: Sequence[Path], excluded: Sequence[Path] = ()) -> Found:
    """Expand files, folders and globs. `excluded` paths are read only if they are named outright."""
    shunned = {path.resolve() for path in excluded}
    readable: dict[Path, Path] = {}
    skipped, roots = [], []
    for pattern in (Path(os.path.abspath(each)) for each in patterns):
        if pattern.is_file():
            if not _is_readable(pattern):
                raise DedupError(f"{short_path(pattern)} is not in a known format. {_FORMATS}")
            files = [pattern]
        else:
            matches = [pattern] if pattern.is_dir() else _expand(pattern)
            if not matches:
                raise DedupError(
                    f"{short_path(pattern)} " + ("is not a regular file." if pattern.exists() else "does not exist.")
                )
            # A folder that is named outright may lie in an excluded one: a published kept/ is good input.
            fences = {path for path in shunned if not _fixed_part(pattern).resolve().is_relative_to(path)}
            files = [
                file
                for match in matches
                if fences.isdisjoint(match.resolve().parents)
                for file in _walk(match, fences, set())
            ]
            if not any(map(_is_readable, files)):
                raise DedupError(f"{short_path(pattern)} has no file that can be read. {_FORMATS}")
        roots.append(_fixed_part(pattern))
        for file in files:
            if _is_readable(file):
                readable.setdefault(file.resolve(), file)
            else:
                skipped.append(file)
    root = os.path.commonpath(roots)
    names = {_printable(path.relative_to(root)): path for path in readable.values()}
    return Found(dict(sorted(names.items())), sorted({_printable(path.relative_to(root)) for path in skipped}))


def identify(found: Found, memo: Path, workers: Workers, hurried: bool = False) -> list[InputFile]:
    """Checksum the files. `memo` remembers the results, for as long as a file's size and times stay.

    A `hurried` caller takes much unread data to be new, and does not read it.
    """
    known = read_json(memo) or {}
    states = {name: file_state(path) for name, path in found.paths.items()}
    if (
        hurried
        and sum(path.stat().st_size for name, path in found.paths.items() if states[name] not in known) > _HURRIED_BYTES
    ):
        return [InputFile(name, known.get(states[name], states[name]), path) for name, path in found.paths.items()]
    settled_before = time.time_ns() - _SETTLED_NS

    def identified(name: str) -> InputFile:
        return InputFile(name, known.get(states[name]) or checksum(found.paths[name]), found.paths[name])

    files = list(workers.map(identified, list(found.paths)))
    remembered = {
        states[file.name]: file.checksum for file in files if found.paths[file.name].stat().st_ctime_ns < settled_before
    }
    if remembered != known:
        write_json(memo, remembered)
    return files


def file_state(path: Path) -> str:
    """Return what changes whenever a file does."""
    state = path.stat()
    return f"{state.st_dev}:{state.st_ino}:{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}"


def _is_readable(path: Path) -> bool:
    is_lines = format_suffix(path) in JSON_LINES_SUFFIXES and path.name not in _DESCRIPTIONS
    return is_lines or path.suffix.lower() in PARQUET_SUFFIXES


def _printable(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _expand(pattern: Path) -> list[Path]:
    """Only what follows the existing folders is a pattern: their own names may have brackets."""
    fixed = _fixed_part(pattern)
    matches = glob.glob(str(pattern.relative_to(fixed)), root_dir=fixed, recursive=True)  # noqa: PTH207
    return sorted(fixed / match for match in matches)


def _fixed_part(pattern: Path) -> Path:
    return next(path for path in (pattern, *pattern.parents) if path.is_dir())


def _walk(path: Path, fences: set[Path], above: set[Path]) -> Iterator[Path]:
    """Yield files at any depth, through links too. Names that start with . or _ are tools' bookkeeping."""
    real = path.resolve()
    if real in fences or real in above:
        return
    if not path.is_dir():
        yield path
        return
    for inner in sorted(path.iterdir()):
        if not inner.name.startswith(".") and not (
            inner.name.startswith("_") and not inner.is_dir() and not _is_readable(inner)
        ):
            yield from _walk(inner, fences, above | {real})
