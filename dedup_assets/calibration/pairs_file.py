"""The file of pairs that `sample` writes and `calibrate` reads."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import xxhash

from dedup_assets.errors import DedupError
from dedup_assets.review.result_view import ResultView
from dedup_assets.store.files import read_json, write_json
from dedup_assets.store.sheets import LONGEST_CELL, Row, read_sheet, write_sheet

_CUT = re.compile(r"\[cut here: the whole text is ([0-9a-f]{32})\]\s*\Z")
_WHOLE_TEXTS = ".texts.json"


@dataclass(frozen=True)
class LabelledPair:
    """`weight` says how many pairs of the corpus this one stands for, against the others."""

    left: str
    right: str
    duplicate: bool
    weight: float = 1
    source: str = ""
    similarity: float | None = None


def write_pairs(path: Path, columns: Mapping[str, Sequence[object]]) -> None:
    """A text that is too long for a cell is cut, and lies whole in a file beside this one."""
    whole: dict[str, str] = {}

    def fitted(text: object) -> object:
        if not isinstance(text, str) or len(text.encode("utf-16-le")) <= 2 * LONGEST_CELL:
            return text
        key = xxhash.xxh3_128_hexdigest(text.encode())
        whole[key] = text
        return f"{text[: LONGEST_CELL // 2]} [cut here: the whole text is {key}]"

    write_sheet(path, {name: list(map(fitted, cells)) for name, cells in columns.items()})
    if whole:
        write_json(path.with_suffix(_WHOLE_TEXTS), whole)


def read_pairs(paths: Sequence[Path], result: ResultView | None = None) -> list[LabelledPair]:
    """Return the rows that have a label, each pair once. A blank text is taken from `result`, by its id."""
    found: dict[tuple[str, frozenset[str]], tuple[Row, LabelledPair]] = {}
    for path in paths:
        rows = read_sheet(path, ["left", "right", "duplicate"])
        beside = (read_json(file) or {} for file in path.parent.glob(f"*{_WHOLE_TEXTS}"))
        whole = {key: text for each in beside for key, text in each.items()}
        if result:
            blank = [(row, side) for row in rows for side in ("left", "right") if row[f"{side}_id"] and not row[side]]
            texts = result.texts_of(*result.decisions(*(row[f"{side}_id"] for row, side in blank)))
            for (row, side), text in zip(blank, texts, strict=True):
                row.cells[side] = text
        for row in rows:
            label = row.answer("duplicate")
            if label is None:
                continue
            left, right = (_text(row, side, whole) for side in ("left", "right"))
            weight = row.figure("weight")
            if weight is not None and not 0 < weight < math.inf:
                raise row.fault("a weight must be above 0")
            pair = LabelledPair(left, right, label, weight or 1, row["source"], row.figure("similarity"))
            first, same = found.setdefault((pair.source, frozenset([left, right])), (row, pair))
            if same.duplicate != label:
                raise row.fault(f"the same pair has the opposite label in {first.path}, row {first.number}")
    if not found:
        raise DedupError(f'No pair in {", ".join(map(str, paths))} has a label. Write yes or no under "duplicate".')
    return [pair for _, pair in found.values()]


def _text(row: Row, name: str, whole: Mapping[str, str]) -> str:
    if not row[name].strip():
        advice = ". To take it from the result, add --snapshot DIR/SNAPSHOT" if row[f"{name}_id"] else ""
        raise row.fault(f"{name} is empty{advice}")
    cut = _CUT.search(row[name][-100:])
    if cut and cut[1] not in whole:
        raise row.fault(f"its text is cut short. Put the *{_WHOLE_TEXTS} file that dedup sample wrote beside this one")
    return whole[cut[1]] if cut else row[name]
