"""Writing to the terminal. Names and ids are users' text: control characters in them are shown, not obeyed."""

import logging
import re
import sys
import tempfile

from dedup_assets.errors import CheckFailedError, DedupError

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_DISK_FULL = re.compile("No space left|disk is full|quota exceeded", re.IGNORECASE)
_RESOURCE_ERRORS = {"IOException", "OutOfMemoryException", "TransactionException", "FatalException", "OperationalError"}


def say(text: str, *, aside: bool = False) -> None:
    """Print to standard output, or `aside` to standard error."""
    print(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], text), file=sys.stderr if aside else sys.stdout, flush=True)


def exit_status(error: Exception) -> int | None:
    """Return the exit status for an error that is the user's to mend, or None for a fault of this program."""
    if isinstance(error, CheckFailedError):
        return 1
    # DuckDB's and SQLite's errors go by name, which spares importing them.
    return (
        2 if isinstance(error, DedupError | OSError | MemoryError) or type(error).__name__ in _RESOURCE_ERRORS else None
    )


def complain(error: Exception) -> None:
    """Print an error without its traceback."""
    if isinstance(error, DedupError | CheckFailedError):
        say(str(error), aside=True)
    else:
        cause = (
            f"{error.filename}: {error.strerror}"
            if isinstance(error, OSError) and error.filename
            else str(error).partition("\n")[0]
        )
        if _DISK_FULL.search(cause):
            cause = f"there is too little disk space, in the output folder or in {tempfile.gettempdir()} ({cause})"
        say(
            f"Stopped: {cause or 'out of memory'}\nThe last published result, if there is one, is untouched.",
            aside=True,
        )


class Notices(logging.Handler):
    """Prints the package's log messages, above the progress bars."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        """Print one, and a warning only the first time."""
        if (message := record.getMessage()) not in self._warned:
            say(message, aside=True)
        if record.levelno >= logging.WARNING:
            self._warned.add(message)
