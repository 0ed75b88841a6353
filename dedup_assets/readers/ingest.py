"""Input files to stored shards. Parquet is copied as it is, unless its row groups are too large to be tasks."""

import json
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from dedup_assets.errors import DedupError
from dedup_assets.readers import columnar
from dedup_assets.readers.columns import Roles, Wanted, document_roles, table_roles
from dedup_assets.readers.delimited import delimited_chunks
from dedup_assets.readers.discovery import Found, InputFile, file_state, identify
from dedup_assets.readers.documents.batch import Copies, folder_columns, read_documents, read_spreadsheet
from dedup_assets.readers.files import BadInputError, Rejection, Source
from dedup_assets.readers.formats import DOCUMENTS, OPAQUE, TABLES, compression_of
from dedup_assets.readers.json_lines import json_chunks
from dedup_assets.readers.pieces import Outcome, Piece, store
from dedup_assets.readers.remote import RemoteFile
from dedup_assets.readers.sandbox import MOST_MEMORY, ParserDiedError, Sandbox
from dedup_assets.readers.schemas import common_schema
from dedup_assets.settings.model import Input
from dedup_assets.store.records import SCHEMA, SHARD_BYTES, SHARD_RECORDS, Records, Shard, open_parquet
from dedup_assets.workers import Workers, batches

Task = Callable[[Path], Outcome]

_LARGEST_ROW_GROUP = 8 * SHARD_BYTES
_BATCH_BYTES = 1 << 24
_COST = {"html": 1, OPAQUE: 0, "pdf": 8, "epub": 8, "docx": 8, "idml": 8, "markdown": 16, "eml": 8}  # for each byte
_DIED = f"its parser crashed, took too long, or needed over {MOST_MEMORY >> 30} GB."


@dataclass(frozen=True)
class Ingested:
    """Stored records, each origin's roles, the columns that became text, and what was set aside."""

    records: Records
    roles: dict[str, Roles]
    mixed_columns: list[str]
    rejected: list[Rejection]


def ingest(files: Sequence[InputFile], wanted: Wanted, options: Input, folder: Path, workers: Workers) -> Ingested:
    """Store the files' rows under `folder`: the tables, and then the documents."""
    folder.mkdir(parents=True, exist_ok=True)
    if formats := sorted({file.format for file in files} & DOCUMENTS.keys()):
        only = shlex.quote(f"input.formats={json.dumps(formats)}")
        wanted = replace(wanted, advice=f", or read only the documents with --set {only}")
    labels = {file.name: file.label for file in files if isinstance(file.content, RemoteFile) or file.format in TABLES}
    with tempfile.TemporaryDirectory(dir=folder) as scratch, Sandbox() as sandbox:
        files = _downloaded(files, Path(scratch), workers)
        reading = _Reading(wanted, options, Path(scratch), sandbox, labels)
        targets = (folder / f"part-{number:05}.parquet" for number in count())
        tasks = (partial(task, next(targets)) for task in reading.tasks(files))
        outcomes = list(workers.map(lambda task: task(), tasks))
        for file in files:
            if file.state and isinstance(file.content, Path) and file_state(file.content) != file.state:
                raise DedupError(f"{file.label} changed while it was being read. Run again when it is complete.")
    rejected = [each for outcome in outcomes for each in outcome.rejected]
    rejected += [each for source in reading.sources for each in source.rejected]
    pieces = [_with_folder_columns(piece, options) for outcome in outcomes for piece in outcome.pieces if piece.count]

    schemas: dict[str, list[Piece]] = {}
    for piece in pieces:
        schemas.setdefault(piece.origin, []).append(piece)
    roles, failed = {}, {each.file: each for each in rejected if each.line is None}
    for name, own in schemas.items():
        if own[0].documents:
            roles[name] = document_roles([each for piece in own for each in piece.schema.names], wanted)
        elif name not in failed:
            roles[name] = table_roles([piece.schema for piece in own], wanted, labels[name])
    pieces = [piece for piece in pieces if piece.origin in roles]
    for stray in {path.name for path in folder.glob("part-*")} - {piece.file for piece in pieces}:
        (folder / stray).unlink()
    records = Records(folder, [_shard(piece, roles[piece.origin]) for piece in pieces])
    schema, mixed = common_schema(records, [piece.schema for piece in pieces])
    (folder / SCHEMA).write_bytes(schema.serialize())
    rejected = [*failed.values(), *(each for each in rejected if each.file not in failed)]
    return Ingested(records, roles, mixed, sorted(rejected, key=lambda each: (each.file, each.line or 0)))


def _shard(piece: Piece, roles: Roles) -> Shard:
    return Shard(
        piece.file,
        piece.row_groups,
        piece.count,
        piece.origin,
        list(roles.text),
        roles.id,
        piece.constants,
        piece.documents,
    )


def _with_folder_columns(piece: Piece, options: Input) -> Piece:
    taken = {name.casefold() for name in piece.schema.names}
    named = {} if piece.documents else folder_columns(piece.origin, options)
    constants = {name: value for name, value in named.items() if name.casefold() not in taken}
    schema = pa.schema([*piece.schema, *(pa.field(name, pa.string()) for name in constants)])
    return replace(piece, schema=schema, constants=constants)


def _downloaded(files: Sequence[InputFile], scratch: Path, workers: Workers) -> list[InputFile]:
    remote = {place: file.content for place, file in enumerate(files) if isinstance(file.content, RemoteFile)}
    if not remote:
        return list(files)
    workers.run(lambda place: remote[place].fetch(scratch / str(place)), list(remote))
    copies = identify(Found([replace(files[place], content=scratch / str(place)) for place in remote]), None, workers)
    local = dict(zip(remote, copies, strict=True))
    return [local.get(place, file) for place, file in enumerate(files)]


class _Reading:
    """Turns files into tasks, each of which stores under the name that it is given."""

    def __init__(self, wanted: Wanted, options: Input, scratch: Path, sandbox: Sandbox, labels: dict[str, str]) -> None:
        self._wanted, self._options, self._scratch, self._sandbox, self._labels = (
            wanted,
            options,
            scratch,
            sandbox,
            labels,
        )
        self.sources: list[Source] = []

    def tasks(self, files: Sequence[InputFile]) -> Iterator[Task]:
        for file in (each for each in files if each.format in TABLES):
            path = file.content if isinstance(file.content, Path) else Path()
            self.sources.append(source := Source(file.name, self._labels[file.name], path, file.format, self._options))
            try:
                yield from (partial(self._guarded, source, task) for task in self._of_table(file, source))
            except BadInputError as error:
                self._set_aside(source, error)
        yield from (partial(self._documents, batch) for batch in self._batches(files))

    def _set_aside(self, source: Source, error: BadInputError) -> None:
        if self._options.on_error == "fail":
            raise error
        source.rejected.append(Rejection(source.name, None, str(error).removeprefix(source.label).lstrip(":, ")))

    def _guarded(self, source: Source, task: Task, target: Path) -> Outcome:
        try:
            with source.reading():
                return task(target)
        except ParserDiedError:
            self._set_aside(source, source.fault(_DIED))
        except BadInputError as error:
            self._set_aside(source, error)
        return Outcome()

    def _of_table(self, file: InputFile, source: Source) -> Iterator[Task]:
        if isinstance(file.content, pa.Table):
            table_roles([file.content.schema], self._wanted, source.label)
            chunks = columnar.table_chunks(file.content)
        elif file.format == "xlsx":
            yield partial(self._sandbox.call, read_spreadsheet, source, self._wanted)
            return
        elif file.format == "parquet" and (task := self._copying(source)):
            yield task
            return
        elif file.format in ("csv", "tsv"):
            chunks = delimited_chunks(source, self._wanted)
        elif file.format == "json":
            chunks = json_chunks(source)
        else:
            chunks = getattr(columnar, f"{file.format}_chunks")(source, self._scratch)
        for chunk in chunks:
            yield partial(self._store, chunk, source)

    def _store(self, chunk: Callable[[], pa.Table], source: Source, target: Path) -> Outcome:
        table = chunk()
        if len(table) and source.format != "json":  # there, a later row may bring the text column
            table_roles([table.schema], self._wanted, source.label)
        return Outcome(store(table, source.name, target))

    def _copying(self, source: Source) -> Task | None:
        """A damaged page shows only when it is read, so files that may be set aside are always read."""
        if compression_of(source.name) or self._options.on_error == "skip":
            return None
        with source.reading(), open_parquet(source.path) as parquet:
            groups = [parquet.metadata.row_group(number) for number in range(parquet.num_row_groups)]
            if parquet.metadata.num_rows:
                table_roles([schema := parquet.schema_arrow], self._wanted, source.label)
        rows, sizes = np.array([[group.num_rows, group.total_byte_size] for group in groups], np.int64).reshape(-1, 2).T
        weights = np.maximum(sizes, rows * (SHARD_BYTES // SHARD_RECORDS))

        def copy(target: Path) -> Outcome:
            shutil.copyfile(source.path, target)
            runs = [
                (list(range(run.start, run.stop)), int(rows[run].sum())) for run in batches(weights, SHARD_BYTES // 2)
            ]
            return Outcome([Piece(target.name, source.name, schema, *run) for run in runs if run[1]])

        return copy if weights.max(initial=0) <= _LARGEST_ROW_GROUP else None

    def _batches(self, files: Sequence[InputFile]) -> Iterator[list[Copies]]:
        distinct: dict[tuple[str, str, str | None], Copies] = {}
        for file in (each for each in files if each.format not in TABLES):
            if (key := (file.checksum, file.format, compression_of(file.name))) not in distinct:
                label = self._labels.get(file.name) or file.label
                distinct[key] = Copies([], label, str(file.content), file.format, file.checksum, file.size)
            distinct[key].names.append(file.name)
        alone = [[each] for each in distinct.values() if each.format in ("mbox", "warc")]
        rest = [each for each in distinct.values() if each.format not in ("mbox", "warc")]
        weights = np.array(
            [(each.size * _COST.get(each.format, 2) + 4096) * len(each.names) for each in rest], np.int64
        )
        limit = min(max(int(weights.sum()) // 16, _BATCH_BYTES // 8), _BATCH_BYTES)
        return iter([*alone, *(rest[run] for run in batches(weights, limit))])

    def _documents(self, batch: list[Copies], target: Path) -> Outcome:
        """When a parser dies, halve the batch until the file is known."""
        try:
            return self._sandbox.call(read_documents, batch, self._options, target)
        except ParserDiedError:
            if len(batch) > 1:
                halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
                one, other = (
                    self._documents(half, target.with_stem(target.stem + end))
                    for half, end in zip(halves, "ab", strict=True)
                )
                return Outcome(one.pieces + other.pieces, one.rejected + other.rejected)
            if self._options.on_error == "fail":
                raise BadInputError(f"{batch[0].label}: {_DIED}") from None
            return Outcome([], [Rejection(name, None, _DIED) for name in batch[0].names])
