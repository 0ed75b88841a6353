"""JSON Lines. Values keep their JSON types: a string is never taken for a date or a number."""

import codecs
import io
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic_core import from_json

from dedup_assets.errors import DedupError
from dedup_assets.readers.columns import MOST_FIELDS, column_of
from dedup_assets.readers.discovery import COMPRESSIONS
from dedup_assets.store.records import SHARD_BYTES, reading


def json_lines_chunks(path: Path, label: str) -> Iterator[Callable[[], pa.Table]]:
    """Cut a file into runs of whole lines. Calling one parses it."""
    with (
        reading(label),
        io.BufferedReader(
            pa.input_stream(pa.OSFile(os.fsencode(path)), COMPRESSIONS.get(path.suffix.lower())), 1 << 20
        ) as stream,
    ):
        number = 1
        while lines := stream.readlines(SHARD_BYTES):
            yield partial(_parse, lines, number, label)
            number += len(lines)


def _parse(lines: list[bytes], first_number: int, label: str) -> pa.Table:
    rows: list[dict[str, Any]] = []
    for number, line in enumerate(lines, first_number):
        try:
            row = from_json(line.removeprefix(codecs.BOM_UTF8), cache_strings="keys")
        except ValueError as error:
            if not line.removeprefix(codecs.BOM_UTF8).strip():
                continue
            reason = re.sub(r" at line \d+ column \d+$", "", str(error))
            raise DedupError(
                f"{label}, line {number}: not valid JSON in UTF-8 ({reason}). "
                "Each line must be one whole object, so indented JSON cannot be read."
            ) from None
        if type(row) is not dict:
            raise DedupError(
                f'{label}, line {number}: not a JSON object. Each line must be one, such as {{"text": "..."}}.'
            )
        rows.append(row)
    names = dict.fromkeys(name for layout in dict.fromkeys(map(tuple, rows)) for name in layout)
    if len(names) > MOST_FIELDS:
        raise DedupError(f"{label} has over {MOST_FIELDS} different keys, which is the limit.")
    if rows and not names:
        raise DedupError(f"{label} has only empty objects from line {first_number} on.")
    return pa.table({name: column_of([row.get(name) for row in rows]) for name in names})
