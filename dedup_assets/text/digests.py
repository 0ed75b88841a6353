"""The SHA-256 of each normalised record."""

import _hashlib
import ctypes
import hashlib
from functools import cache

import numpy as np

from dedup_assets.kernels.folding import Folded
from dedup_assets.kernels.jit import Bytes
from dedup_assets.kernels.strings import call_sha256

_STATE_WORDS = 32  # OpenSSL's SHA256_CTX takes 14


@cache
def openssl() -> tuple[int, int, int] | None:
    """Return the addresses of the functions behind hashlib, unless this build of Python hides them."""
    library = ctypes.CDLL(getattr(_hashlib, "__file__", None))
    try:
        found = library.SHA256_Init, library.SHA256_Update, library.SHA256_Final
    except AttributeError:
        return None
    start, update, finish = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in found)
    return start, update, finish


def write_digests(folded: Folded, out: Bytes) -> None:
    """Fill a row for each record. A call through hashlib holds the GIL, and costs more than hashing a short record."""
    if functions := openssl():
        call_sha256(folded.text, folded.starts, *functions, np.empty(_STATE_WORDS, np.uint64), out)
    else:
        text = folded.text.data
        bounds = zip(folded.starts[:-1].tolist(), folded.starts[1:].tolist(), strict=True)
        out.data.cast("B")[:] = b"".join([hashlib.sha256(text[start : end - 1]).digest() for start, end in bounds])
