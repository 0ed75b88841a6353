"""Writing calibrated settings into a TOML file, beside whatever it has."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from dedup_assets.calibration.calibrate import Calibrated

# A source must not take the top level's bands or weights, which are for another threshold.
_NOT_INHERITED = ("confirmation", "bands", "rows")


def write_settings(path: Path, results: Mapping[str | None, Calibrated]) -> None:
    """Set the calibrated keys, at the top level or for the named sources. Other keys and comments stay."""
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    for source, result in results.items():
        table: Any = document
        for name in ["sources", source] if source is not None else []:
            table = table.setdefault(name, tomlkit.table(is_super_table=True))
        if result.may_lose:
            table.setdefault("keep", tomlkit.table())["may_lose"] = result.may_lose
        table = table.setdefault(result.stage, tomlkit.table())
        for key, value in result.table.items():
            if value is None and source is not None and key in _NOT_INHERITED:
                value = False
            if value is None or isinstance(table.get(key), Mapping):
                table.pop(key, None)
            if value is not None:
                table[key] = value
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.resolve().with_name(f".{path.name}.draft")
    draft.write_text(tomlkit.dumps(document), encoding="utf-8")
    draft.replace(path.resolve())
