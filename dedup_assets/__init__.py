"""Verified deduplication and decontamination of text corpora."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dedup_assets.api.counts import copy_counts
    from dedup_assets.api.library import Result, deduplicate
    from dedup_assets.api.lookup import Lookup
    from dedup_assets.errors import CheckFailedError, DedupError
    from dedup_assets.settings import Settings

__all__ = ["CheckFailedError", "DedupError", "Lookup", "Result", "Settings", "copy_counts", "deduplicate"]

_HOMES = {
    "CheckFailedError": "errors",
    "DedupError": "errors",
    "Lookup": "api.lookup",
    "copy_counts": "api.counts",
    "Result": "api.library",
    "Settings": "settings",
    "deduplicate": "api.library",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `dedup --help` and helper processes start at once."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
