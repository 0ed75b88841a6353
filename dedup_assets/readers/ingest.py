"""Input files to stored shards. Parquet is copied as it is, unless its row groups are too large to be tasks."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from dedup_assets.errors import DedupError
from dedup_assets.readers.columns import Roles, Wanted, common_type, find_roles
from dedup_assets.readers.discovery import PARQUET_SUFFIXES, InputFile, file_state
from dedup_assets.readers.json_lines import json_lines_chunks
from dedup_assets.store.records import (
    SCHEMA,
    SHARD_BYTES,
    SHARD_RECORDS,
    Records,
    Shard,
    open_parquet,
    reading,
    write_parquet,
)
from dedup_assets.store.texts import holds_messages, holds_strings
from dedup_assets.workers import Workers, batches

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_LARGEST_ROW_GROUP = 8 * SHARD_BYTES


@dataclass(frozen=True)
class Ingested:
    """Stored records, each file's roles, and the columns that became text because their types disagree."""

    records: Records
    roles: dict[str, Roles]
    mixed_columns: list[str]


@dataclass(frozen=True)
class _Piece:
    file: str
    origin: str
    schema: pa.Schema
    row_groups: list[int]
    count: int
    constants: dict[str, str] = field(default_factory=dict)


def ingest(files: Sequence[InputFile], wanted: Wanted, folder: Path, workers: Workers) -> Ingested:
    """Store the files' rows under `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    states = {file.content: file_state(file.content) for file in files if isinstance(file.content, Path)}
    targets = (folder / f"part-{number:05}.parquet" for number in count())
    tasks = (partial(task, next(targets)) for file in files for task in _tasks(file, wanted))
    pieces = [piece for stored in workers.map(lambda task: task(), tasks) for piece in stored if piece.count]
    for path, state in states.items():
        if file_state(path) != state:
            raise DedupError(f"{path} changed while it was being read. Run again when it is complete.")

    pieces = list(map(_with_path_columns, pieces))
    schemas: dict[str, list[pa.Schema]] = {}
    for piece in pieces:
        schemas.setdefault(piece.origin, []).append(piece.schema)
    roles = {file.name: _roles(schemas[file.name], wanted, file.label) for file in files if file.name in schemas}
    records = Records(
        folder,
        [
            Shard(
                each.file,
                each.row_groups,
                each.count,
                each.origin,
                list(roles[each.origin].text),
                roles[each.origin].id,
                each.constants,
            )
            for each in pieces
        ],
    )
    schema, mixed = _common_schema(records, [piece.schema for piece in pieces])
    (folder / SCHEMA).write_bytes(schema.serialize())
    return Ingested(records, roles, mixed)


def _with_path_columns(piece: _Piece) -> _Piece:
    """Spark, DuckDB and Arrow write a partition column, such as the split, only into the names of folders."""
    pairs = (folder.partition("=") for folder in Path(piece.origin).parts[:-1])
    named = {
        unquote(name): unquote(value) for name, equals, value in pairs if name and equals and value != _NULL_PARTITION
    }
    constants = {name: value for name, value in named.items() if name not in piece.schema.names}
    schema = pa.schema([*piece.schema, *(pa.field(name, pa.string()) for name in constants)])
    return replace(piece, schema=schema, constants=constants)


def _tasks(file: InputFile, wanted: Wanted) -> Iterator[Callable[[Path], list[_Piece]]]:
    content = file.content
    if isinstance(content, pa.Table):
        _roles([content.schema], wanted, file.label)
        rows = _rows_per_shard(len(content), content.nbytes)
        chunks: Iterator[Callable[[], pa.Table]] = (
            partial(content.slice, start, rows) for start in range(0, len(content), rows)
        )
    elif content.suffix.lower() in PARQUET_SUFFIXES:
        with reading(file.label), open_parquet(content) as parquet:
            groups = [parquet.metadata.row_group(number) for number in range(parquet.num_row_groups)]
            if parquet.metadata.num_rows:
                _roles([parquet.schema_arrow], wanted, file.label)
        sizes = np.array([[group.num_rows, group.total_byte_size] for group in groups], np.int64).reshape(-1, 2)
        weights = np.maximum(sizes[:, 1], sizes[:, 0] * (SHARD_BYTES // SHARD_RECORDS))
        if weights.max(initial=0) <= _LARGEST_ROW_GROUP:
            yield partial(_copy, content, file.name, sizes[:, 0], weights)
            return
        chunks = _parquet_chunks(content, file.label, _rows_per_shard(*sizes.sum(axis=0).tolist()))
    else:
        chunks = json_lines_chunks(content, file.label)
    yield from (partial(_store, chunk, file) for chunk in chunks)


def _rows_per_shard(rows: int, size: int) -> int:
    return min(max(rows * SHARD_BYTES // max(size, 1), 1), SHARD_RECORDS)


def _parquet_chunks(path: Path, label: str, rows: int) -> Iterator[Callable[[], pa.Table]]:
    with reading(label), open_parquet(path, streamed=True) as parquet:
        yield from (partial(pa.Table.from_batches, [batch]) for batch in parquet.iter_batches(rows, use_threads=False))


def _copy(source: Path, origin: str, rows: np.ndarray, weights: np.ndarray, target: Path) -> list[_Piece]:
    shutil.copyfile(source, target)
    with reading(origin), open_parquet(target) as parquet:
        schema = parquet.schema_arrow
    runs = batches(weights, SHARD_BYTES // 2)
    return [_Piece(target.name, origin, schema, list(range(run.start, run.stop)), int(rows[run].sum())) for run in runs]


def _store(chunk: Callable[[], pa.Table], file: InputFile, target: Path) -> list[_Piece]:
    with reading(file.label):
        table = chunk()
        if not len(table):
            return []
        write_parquet(
            target,
            table,
            [
                column.name
                for column in table.schema
                if holds_strings(column.type) and not pa.types.is_dictionary(column.type)
            ],
        )
        with open_parquet(target) as parquet:
            return [
                _Piece(target.name, file.name, parquet.schema_arrow, list(range(parquet.num_row_groups)), len(table))
            ]


def _roles(schemas: Sequence[pa.Schema], wanted: Wanted, label: str) -> Roles:
    names = schemas[0].names + list(
        dict.fromkeys(name for schema in schemas for name in schema.names if name not in schemas[0].names)
    )
    roles = find_roles(names, wanted, label)
    texts = {(column.name, column.type) for schema in schemas for column in schema if column.name in roles.text}
    for name, kind in texts:
        # Beside other columns, an answer can be a number or a list of choices.
        if len(roles.text) == 1 and not (holds_strings(kind) or holds_messages(kind) or kind == pa.list_(pa.null())):
            raise DedupError(
                f'The column "{name}" of {label} holds {kind}, not text. '
                f"Choose another with --set {wanted.setting}.text=NAME"
            )
    return roles


def _common_schema(records: Records, schemas: Sequence[pa.Schema]) -> tuple[pa.Schema, list[str]]:
    kinds: dict[str, dict[pa.DataType, list[Shard]]] = {}
    for shard, schema in zip(records.shards, schemas, strict=True):
        for column in schema:
            kinds.setdefault(column.name, {}).setdefault(column.type, []).append(shard)

    def lossless_type(name: str) -> pa.DataType | None:
        common = common_type(list(kinds[name]))
        try:
            for shard in (
                shard
                for kind, shards in kinds[name].items()
                if common and kind != common and not holds_strings(kind)
                for shard in shards
            ):
                records.read(shard, [name])[name].cast(common)
        except pa.ArrowException:
            return None
        return common

    types = {name: lossless_type(name) for name in kinds}
    mixed = [name for name, kind in types.items() if kind is None and not all(map(holds_strings, kinds[name]))]
    return pa.schema([(name, kind or pa.large_string()) for name, kind in types.items()]), mixed
