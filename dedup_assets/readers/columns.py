"""Columns: which one plays which role, and one type for each across files."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pyarrow as pa

from dedup_assets.errors import DedupError
from dedup_assets.readers.files import BadInputError
from dedup_assets.settings import Columns
from dedup_assets.store.records import Records, Shard
from dedup_assets.store.texts import as_text, holds_messages, holds_strings, spelled, with_inner_fields

MOST_FIELDS = 1000
_NAMES_SHOWN = 30
_CHAT_COLUMNS = ("messages", "conversations")


@dataclass(frozen=True)
class ColumnRoles:
    """The columns that a file has for each role."""

    id: str | None
    text: tuple[str, ...]
    source: str | None
    split: str | None


@dataclass(frozen=True)
class Wanted:
    """The columns that settings name, and the table of settings that names them.

    `likely` serves where those are unset. `advice` ends the message for a column that is not found.
    """

    columns: Columns
    setting: str = "columns"
    likely: Columns = field(default_factory=Columns)
    advice: str = ""


def require_distinct(names: Sequence[str], file: str) -> None:
    """Refuse a table in which a name does not say which column is meant."""
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise BadInputError(f'{file} has two columns named "{repeated}". Rename one.')


def find_roles(names: Sequence[str], wanted: Wanted, file: str) -> ColumnRoles:
    """Match a file's columns to the roles."""
    shown = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
    require_distinct(names, file)

    def find(role: str, named: str | None) -> str | None:
        matches = columns_named(names, role if named is None else named)
        if named == "" or not (matches or named or role == "text"):
            return None
        if len(matches) != 1:
            option = shlex.quote(f"{wanted.setting}.{role}=NAME")
            problem = "several columns like" if matches else "no column"
            raise DedupError(
                f'{file} has {problem} "{named or role}". It has: {shown}. '
                f"Choose one with --set {option}{wanted.advice}"
            )
        return matches[0]

    def single(role: str) -> str | None:
        named = getattr(wanted.columns, role)
        likely = getattr(wanted.likely, role)
        return find(role, likely if named is None and likely in names else named)

    text = tuple(find("text", name) or "" for name in wanted.columns.text or text_columns(names, wanted) or ("text",))
    return ColumnRoles(single("id"), text, single("source"), single("split"))


def text_columns(names: Sequence[str], wanted: Wanted) -> list[str] | None:
    """Return the names that the text would be read from, if they are all there."""
    guesses = [wanted.likely.text or (), ("text",), *((name,) for name in _CHAT_COLUMNS)]
    for guess in [wanted.columns.text] if wanted.columns.text else guesses:
        found = [columns_named(names, name) for name in guess]
        if found and all(found):
            return [own[0] if len(own) == 1 else name for name, own in zip(guess, found, strict=True)]
    return None


def table_roles(schemas: Sequence[pa.Schema], wanted: Wanted, label: str) -> ColumnRoles:
    """Match the columns of a file's shards to the roles. A role can be a field of a column, such as `meta.body`."""
    fields = [each for schema in schemas for column in schema for each in with_inner_fields(column)]
    later = dict.fromkeys(each.name for each in fields if each.name not in schemas[0].names)
    roles = find_roles([*schemas[0].names, *later], wanted, label)
    for name, kind in {(each.name, each.type) for each in fields if each.name in roles.text}:
        # Beside other columns, an answer can be a number or a list of choices.
        if len(roles.text) == 1 and not (holds_strings(kind) or holds_messages(kind) or kind == pa.list_(pa.null())):
            raise DedupError(
                f'The column "{name}" of {label} holds {kind}, not text. '
                f"Choose another with --set {wanted.setting}.text=NAME"
            )
    return roles


def document_roles(names: Sequence[str], wanted: Wanted) -> ColumnRoles:
    """Documents have their own id and text, whatever the settings say of the tables beside them."""

    def find(role: str, named: str | None) -> str | None:
        return next(iter(columns_named(names, role if named is None else named)), None)

    return ColumnRoles("id", ("text",), find("source", wanted.columns.source), find("split", wanted.columns.split))


def columns_named(names: Sequence[str], sought: str) -> list[str]:
    """Return the column of this very name, or else those that have it in another letter case."""
    return [sought] if sought in names else [name for name in names if name.strip().casefold() == sought.casefold()]


def column_of(values: list[Any]) -> pa.Array | pa.ChunkedArray:
    """Make a column of Python values.

    If no one type holds them all unchanged, it is text, with JSON for what was not. In objects, that is so for
    each field by itself.
    """
    if _of_one_kind(values):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    if set(map(type, values)) - {type(None)} == {dict}:
        keys = dict.fromkeys(chain.from_iterable(filter(None, values)))
        if 0 < len(keys) <= MOST_FIELDS and all(isinstance(key, str) for key in keys):
            fields = pa.table({key: column_of([each.get(key) if each else None for each in values]) for key in keys})
            absent = pa.array([each is None for each in values])
            arrays = [each.combine_chunks() for each in fields.columns]
            return pa.StructArray.from_arrays(arrays, list(keys), mask=absent)
    return spelled(values)


def common_schema(records: Records, schemas: Sequence[pa.Schema]) -> tuple[pa.Schema, list[str]]:
    """Return the columns of all shards, and those that are text because no one type holds their values."""
    kinds: dict[str, dict[pa.DataType, list[Shard]]] = {}
    for shard, schema in zip(records.shards, schemas, strict=True):
        for column in schema:
            kinds.setdefault(column.name, {}).setdefault(column.type, []).append(shard)

    def lossless_type(name: str) -> pa.DataType | None:
        common = _common_type(list(kinds[name]))
        try:
            for kind, shards in kinds[name].items():
                if common and kind != common and not holds_strings(kind):
                    for shard in shards:
                        records.read(shard, [name])[name].cast(common)
        except pa.ArrowException:
            return None
        return common

    types = {name: lossless_type(name) for name in kinds}
    mixed = [name for name, kind in types.items() if kind is None and not all(map(holds_strings, kinds[name]))]
    return pa.schema([(name, kind or pa.large_string()) for name, kind in types.items()]), mixed


def _common_type(kinds: Sequence[pa.DataType]) -> pa.DataType | None:
    """Return a type that holds all of these. In objects, just those fields that no one type holds become text."""
    with suppress(pa.ArrowException):
        schemas = [pa.schema([("column", kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    kinds = [kind for kind in kinds if kind != pa.null()]
    if not all(map(pa.types.is_struct, kinds)):
        return None
    fields: dict[str, list[pa.DataType]] = {}
    for each in chain.from_iterable(kinds):
        fields.setdefault(each.name, []).append(each.type)
    return pa.struct({name: _common_type(own) or pa.large_string() for name, own in fields.items()})


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give a shard the columns and types of all shards together."""

    def column(wanted: pa.Field) -> pa.ChunkedArray | pa.Array:
        if wanted.name not in table.column_names:
            return pa.nulls(len(table), wanted.type)
        return as_text(table[wanted.name]) if wanted.type == pa.large_string() else table[wanted.name].cast(wanted.type)

    return pa.Table.from_arrays(list(map(column, schema)), schema=schema)


def _of_one_kind(values: list[Any]) -> bool:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        return _of_one_kind(list(chain.from_iterable(filter(None, values))))
    if kinds == {dict}:
        objects = list(filter(None, values))
        keys = set().union(*objects)
        return 0 < len(keys) <= MOST_FIELDS and all(_of_one_kind([each.get(key) for each in objects]) for key in keys)
    return len(kinds) <= 1 or kinds == {int, float}
