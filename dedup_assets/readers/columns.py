"""Columns: which one plays which role, and one type for each across files."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pyarrow as pa

from dedup_assets.errors import DedupError
from dedup_assets.settings import Columns

MOST_FIELDS = 1000
_NAMES_SHOWN = 30


@dataclass(frozen=True)
class Roles:
    """The columns that a file has for each role."""

    id: str | None
    text: str
    source: str | None
    split: str | None


@dataclass(frozen=True)
class Wanted:
    """The columns that settings name, and the table of settings that names them.

    `likely` serves where those are unset.
    """

    columns: Columns
    setting: str = "columns"
    likely: Columns = field(default_factory=Columns)


def find_roles(names: Sequence[str], wanted: Wanted, file: str) -> Roles:
    """Match a file's columns to the roles."""
    shown = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
    if len(set(names)) < len(names):
        raise DedupError(
            f'{file} has two columns named "{next(name for name in names if names.count(name) > 1)}". Rename one.'
        )

    def find(role: str) -> str | None:
        named, likely = getattr(wanted.columns, role), getattr(wanted.likely, role)
        if named is None and likely in names:
            named = likely
        sought = role if named is None else named
        matches = [name for name in names if name == sought] or [
            name for name in names if name.strip().casefold() == sought.casefold()
        ]
        if named == "" or not (matches or named or role == "text"):
            return None
        if len(matches) != 1:
            problem = f'has several columns like "{sought}"' if matches else f'has no column "{sought}"'
            raise DedupError(f"{file} {problem}. It has: {shown}. Choose one with --set {wanted.setting}.{role}=NAME")
        return matches[0]

    return Roles(find("id"), find("text") or "", find("source"), find("split"))


def holds_text(kind: pa.DataType) -> bool:
    """Tell whether a column of this type can be read as text."""
    if pa.types.is_dictionary(kind):
        return holds_text(kind.value_type)
    return bool(
        kind
        in (
            pa.null(),
            pa.string(),
            pa.large_string(),
            pa.string_view(),
            pa.binary(),
            pa.large_binary(),
            pa.binary_view(),
        )
    )


def column_of(values: list[Any]) -> pa.Array | pa.ChunkedArray:
    """Make a column of Python values.

    If no one type holds them all unchanged, it is text, with JSON for what was not.
    """
    if _of_one_kind(values):
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):
            pass
    return _spelled(values)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell a column's values as strings."""
    if not pa.types.is_nested(column.type) and not isinstance(column.type, pa.BaseExtensionType):
        try:
            return column.cast(pa.large_string())
        except pa.ArrowException:
            pass
    return pa.chunked_array([_spelled(column.to_pylist())])


def common_type(kinds: Sequence[pa.DataType]) -> pa.DataType | None:
    """Return a type that holds all of these, if there is one."""
    try:
        return pa.unify_schemas([pa.schema([("column", kind)]) for kind in kinds], promote_options="permissive").types[
            0
        ]
    except pa.ArrowException:
        return None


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


def _spelled(values: list[Any]) -> pa.Array:
    def plain(value: object) -> str:
        return value.hex() if isinstance(value, bytes) else str(value)

    def spell(value: object) -> str | None:
        if isinstance(value, bool | int | float | list | dict):
            return json.dumps(value, ensure_ascii=False, default=plain)
        return None if value is None else plain(value)

    return pa.array(list(map(spell, values)), pa.large_string())
