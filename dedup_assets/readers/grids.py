"""Rows of cells, as CSV files and spreadsheets have them: where the header is, and what the columns are called."""

from collections.abc import Sequence

from dedup_assets.readers.columns import Wanted, text_columns

HEADER_WITHIN = 20  # rows. Titles and notes may stand above it.


def is_blank(cells: Sequence[object]) -> bool:
    """Tell whether a row has nothing in it."""
    return not any(cell is not None and (not isinstance(cell, str) or cell.strip()) for cell in cells)


def repeats(cells: Sequence[object], header: Sequence[object]) -> bool:
    """Tell whether a row is the header again. With a single column, it may as well be a text."""
    return cells == header and sum(not is_blank([cell]) for cell in header) > 1


def header_place(rows: Sequence[Sequence[object]], wanted: Wanted) -> int | None:
    """Return the first row that names the text column."""
    named = (place for place, row in enumerate(rows[:HEADER_WITHIN]) if text_columns(column_names(row), wanted))
    return next(named, None)


def column_names(header: Sequence[object]) -> list[str]:
    """A column without a name is called by its place."""
    return [unnamed(place) if is_blank([cell]) else str(cell) for place, cell in enumerate(header)]


def unnamed(place: int) -> str:
    """Return the name of such a column."""
    return f"column_{place + 1}"
