"""Great Expectations runs in a process of its own: it takes seconds to import, and there that overlaps the run."""

import atexit
import json
import subprocess
import sys
import threading
from typing import Any

_lock = threading.Lock()
_running: list["subprocess.Popen[str]"] = []


def start() -> "subprocess.Popen[str]":
    """Start the process, unless it is running. It ends when its input is closed, so it never outlives this one."""
    if not _running or _running[0].poll() is not None:
        command = [sys.executable, "-P", "-m", f"{__package__}.suite"]
        _running[:] = [
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True)
        ]
    return _running[0]


def validate(tables: dict[str, dict[str, list[Any]]]) -> tuple[int, list[str]]:
    """Return the number of expectations, and a line for each that failed."""
    with _lock:
        process = start()
        assert process.stdout
        try:
            print(json.dumps(tables), file=process.stdin, flush=True)
            total, failures = json.loads(process.stdout.readline())
        except BaseException as error:
            stop()  # its answer would otherwise go to the next question
            if isinstance(error, ValueError | BrokenPipeError):
                raise RuntimeError("The Great Expectations process ended without an answer.") from error
            raise
    return total, failures


@atexit.register
def stop() -> None:
    """End the process."""
    while _running:
        process = _running.pop()
        process.kill()
        process.communicate()
