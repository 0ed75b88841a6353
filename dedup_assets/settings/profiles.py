"""Profiles: named bundles of settings that ship as TOML files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dedup_assets.errors import DedupError

_FOLDER = Path(__file__).with_name("profile_files")


def profile_names() -> list[str]:
    """List the profiles."""
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def profile_text(name: object) -> str:
    """Return a profile as it is written, with its comments."""
    if name not in profile_names():
        raise DedupError(f'There is no profile "{name}". Choose from: {", ".join(profile_names())}')
    return (_FOLDER / f"{name}.toml").read_text(encoding="utf-8")


def over_profile(table: Mapping[str, Any], inherited: Mapping[str, Any]) -> dict[str, Any]:
    """Lay the profile that a table names over what it inherits, and its own keys over that.

    Columns that keep records apart are added up instead: losing one would remove records that must stay.
    """
    own = {key: value for key, value in table.items() if key != "profile"}
    profile = tomllib.loads(profile_text(table["profile"])) if "profile" in table else {}
    result = merged(inherited, profile, own)
    given = merged(inherited, own).get("scope")
    for key, names in profile.get("scope", {}).items():
        more = given.get(key, []) if isinstance(given, Mapping) else None
        if isinstance(names, list) and isinstance(more, str | list | tuple):
            added = [more] if isinstance(more, str) else more
            result["scope"] = {**result["scope"], key: list(dict.fromkeys([*names, *added]))}
    return result


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested tables. Later wins."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
            result[key] = merged(result[key], value) if both_tables else value
    return result
