"""Columns as text: values spelled out, and one string for a record of several columns or messages."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

PART_BREAK = "\n\u241e\n"

_STRINGS = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()]
_SPEAKER_FIELDS = ("role", "from", "speaker", "author")


def holds_strings(kind: pa.DataType) -> bool:
    """Tell whether a column of this type can be read as strings."""
    return holds_strings(kind.value_type) if pa.types.is_dictionary(kind) else kind in (pa.null(), *_STRINGS)


def holds_messages(kind: pa.DataType) -> bool:
    """Tell whether a column is a list of chat messages: objects that say who speaks."""
    if not (pa.types.is_list(kind) or pa.types.is_large_list(kind)):
        return False
    return pa.types.is_struct(kind.value_type) and any(field.name in _SPEAKER_FIELDS for field in kind.value_type)


def with_inner_fields(column: pa.Field) -> list[pa.Field]:
    """List a column and, under dotted names, the fields of the objects in it."""
    inner = column.flatten() if pa.types.is_struct(column.type) else []
    return [column, *(each for field in inner for each in with_inner_fields(field))]


def with_inner_columns(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """Add those of `names` that are fields of the table's objects, as columns."""
    for name in (each for each in dict.fromkeys(names) if "." in each and each not in table.column_names):
        inner = table
        while name not in inner.column_names and any(map(pa.types.is_struct, inner.schema.types)):
            inner = inner.flatten()
        if name in inner.column_names:
            table = table.append_column(name, inner[name])
    return table


def spelled(values: list[Any]) -> pa.Array:
    """Return Python values as strings: JSON for numbers, lists and objects."""

    def plain(value: object) -> str:
        return value.hex() if isinstance(value, bytes) else str(value)

    def spell(value: object) -> str | None:
        if isinstance(value, bool | int | float | list | dict):
            return json.dumps(value, ensure_ascii=False, default=plain)
        return None if value is None else plain(value)

    return pa.array(list(map(spell, values)), pa.large_string())


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell a column's values as strings."""
    if not pa.types.is_nested(column.type) and not isinstance(column.type, pa.BaseExtensionType):
        try:
            return column.cast(pa.large_string())
        except pa.ArrowException:
            pass
    return pa.chunked_array([spelled(column.to_pylist())])


def record_texts(table: pa.Table, names: Sequence[str], validated: bool = False) -> pa.Array:
    """Return each row's text as valid UTF-8, with "" for none. Several columns are parted by PART_BREAK."""
    table = with_inner_columns(table, names)
    columns = [
        _one_column(table[name], validated) if name in table.column_names else pa.repeat("", len(table))
        for name in names
    ]
    if len(columns) == 1:
        return columns[0]
    columns = [column.cast(pa.large_string()) for column in columns]
    blank = pc.equal(pc.utf8_trim_whitespace(pc.binary_join_element_wise(*columns, _large(""))), "")
    return pc.if_else(blank, _large(""), pc.binary_join_element_wise(*columns, _large(PART_BREAK)))


def _large(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _one_column(column: pa.ChunkedArray, validated: bool) -> pa.Array:
    if holds_messages(column.type):
        column = pa.chunked_array([_dialogues(column.combine_chunks())])
    elif column.type == pa.list_(pa.null()):
        column = pa.chunked_array([pa.repeat("", len(column))])
    elif not holds_strings(column.type):
        column = as_text(column)
    elif column.num_chunks != 1 or column.type not in _STRINGS[:2]:
        column = column.cast(pa.large_string())
    strings = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    strings.validate(full=not validated)
    return strings.fill_null("") if strings.null_count else strings


def _dialogues(lists: pa.Array) -> pa.Array:
    """Write each message as its speaker and then every other field, since tool calls tell messages apart too."""
    messages = lists.flatten()
    names = sorted(messages.type.names, key=lambda name: (name not in _SPEAKER_FIELDS, name))
    speaker, *others = (
        as_text(pa.chunked_array([pc.struct_field(messages, name)])).combine_chunks().fill_null("") for name in names
    )
    lines = pc.binary_join_element_wise(speaker, _large(":"), _large(""))
    lines = pc.binary_join_element_wise(lines, *others, _large(" "))
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    offsets = np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets, lines), _large(PART_BREAK))
