"""A column of times, as days since 1970 in UTC."""

import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from dedup_assets.errors import DedupError
from dedup_assets.store.texts import as_text

_SERIAL = "excel"
_SERIAL_OF_1970 = 25_569
_DAY_SECONDS = 86_400
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_MAIL_ZONES = {zone: 3600 * hours for zone, hours in _ZONE_HOURS.items()}


def days_of(column: pa.ChunkedArray, name: str, pattern: str | None) -> NDArray[np.float64]:
    """Read times, with NaN where there is none. `pattern` is a strptime format for the strings."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        moments = column.cast(pa.timestamp("ms", getattr(column.type, "tz", None)), safe=False).cast(pa.int64())
        return np.asarray(pc.divide(moments.cast(pa.float64(), safe=False), 1000 * _DAY_SECONDS).fill_null(np.nan))
    encoded = pc.dictionary_encode(as_text(column).combine_chunks().fill_null(""))
    days = np.array([_days(value.strip(), name, pattern) for value in encoded.dictionary.to_pylist()])
    return np.asarray(days[encoded.indices.to_numpy()])


def _days(value: str, name: str, pattern: str | None) -> float:
    if value.lower() in ("", "nan", "nat"):
        return np.nan
    try:
        if pattern == _SERIAL:
            return float(value) - _SERIAL_OF_1970
        moment = datetime.strptime(value, pattern) if pattern else _moment(value)
    except (ValueError, OverflowError, OSError) as error:
        raise DedupError(
            f'The column "{name}" has "{value[:60]}", which is no clear time ({str(error)[:80]}). '
            f"Give its format, such as --set columns.time_format=%d/%m/%Y, or {_SERIAL} for serial day numbers."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _DAY_SECONDS


def _moment(value: str) -> datetime:
    if re.fullmatch(r"\d{4}(-\d\d)?", value):
        return datetime(int(value[:4]), int(value[5:] or 1), 1)
    if number := re.fullmatch(r"(\d{9,10})(?:\.\d+|\d{3}|\d{6}|\d{9})?", value):
        digits = len(value.partition(".")[0])  # Unix time, in seconds or thousandths, millionths or billionths of them
        return datetime.fromtimestamp(float(number[0]) / 1000 ** ((digits - 9) // 3), UTC)
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        year_first = bool(re.match(r"\d{4}\D", value))
    # Read twice, with everything that could be guessed set differently.
    one = parser.parse(value, default=datetime(2000, 1, 1), dayfirst=False, tzinfos=_MAIL_ZONES)
    other = parser.parse(value, default=datetime(2004, 1, 1), dayfirst=not year_first, tzinfos=_MAIL_ZONES)
    if one != other:
        raise ValueError("it has no year, or its day and month could be swapped")
    return one
