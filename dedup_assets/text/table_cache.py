"""Tables that take longer to make than a small run does. They are kept beside the compiled kernels."""

import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np
import xxhash

from dedup_assets.kernels.jit import CACHE, Hashes


def remembered(make: Callable[..., Sequence[Hashes]], *arguments: int) -> Sequence[Hashes]:
    """Return what a function gives. A change to its file, or to Unicode, has it called again."""
    about = Path(make.__code__.co_filename).read_bytes() + repr([*arguments, unicodedata.unidata_version]).encode()
    path = CACHE / f"{make.__name__}-{xxhash.xxh3_64_hexdigest(about)}.npz"
    with suppress(OSError, BadZipFile, EOFError, ValueError), np.load(path) as stored:
        return list(stored.values())
    tables = make(*arguments)
    draft = path.with_name(f"{uuid4().hex}.npz")
    with suppress(OSError):
        np.savez(draft, *tables)
        draft.replace(path)
    return tables
