"""The one place where work is spread over cores."""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TypeVar

import duckdb
import numpy as np
import psutil
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import ByteSize, TypeAdapter

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
Scalar = TypeVar("Scalar", bound=np.generic)

_LARGEST_KEPT_ROOM = 1 << 27
_DUCKDB_SHARE = 0.8  # of the memory, which is its default limit
_rooms = threading.local()


@dataclass(frozen=True)
class Workers:
    """A map over threads. Kernels, Arrow and DuckDB release the GIL."""

    threads: int = 1
    memory: int = 1 << 32
    on_progress: Callable[[int, int | None], None] = lambda done, total: None

    def map(self, function: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Yield the outcomes in order, with only a few tasks under way at a time."""
        total = len(tasks) if isinstance(tasks, Sized) else None
        outcomes = map(function, tasks) if self.threads == 1 or total == 1 else self._ahead(function, tasks)
        for done, outcome in enumerate(outcomes, 1):
            self.on_progress(done, total)
            yield outcome

    def run(self, function: Callable[[Task], object], tasks: Iterable[Task]) -> None:
        """Do the tasks for their effect."""
        deque(self.map(function, tasks), maxlen=0)

    def give_back(self) -> None:
        """Return what the allocators keep for reuse, if the process is near its limit."""
        if psutil.Process().memory_info().rss > self.memory // 2:
            vars(_rooms).clear()
            pa.default_memory_pool().release_unused()
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
                trim(0)

    def _ahead(self, function: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        pool = ThreadPoolExecutor(self.threads)
        waiting: deque[Future[Outcome]] = deque()
        try:
            for task in tasks:
                waiting.append(pool.submit(function, task))
                if len(waiting) > 2 * self.threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def allowance() -> tuple[int, int]:
    """Return the cores and bytes that this process may use. DuckDB knows the limits of a container."""
    with duckdb.connect() as connection:
        query = "SELECT current_setting('threads'), current_setting('memory_limit')"
        cores, memory = connection.sql(query).fetchall()[0]
    pinned = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    return min(cores, pinned), int(TypeAdapter(ByteSize).validate_python(memory) / _DUCKDB_SHARE)


def room(name: str, rows: int | np.integer, kind: type[Scalar], columns: int = 0) -> NDArray[Scalar]:
    """Lend an array that this thread's next call with the same name takes back.

    Fresh pages from the system cost more than most kernels' work in them.
    """
    size = int(rows) * max(columns, 1) * np.dtype(kind).itemsize
    buffer = vars(_rooms).get(name)
    if buffer is None or len(buffer) < size:
        buffer = np.empty(2 * size, np.uint8)
        if size <= _LARGEST_KEPT_ROOM:
            setattr(_rooms, name, buffer)
    return buffer[:size].view(kind).reshape((-1, columns) if columns else -1)


def batches(weights: NDArray[np.int64], limit: int) -> list[slice]:
    """Cut a sequence into runs that weigh about `limit` each."""
    starts = (np.cumsum(weights) - weights) // limit
    cuts = [0, *(np.flatnonzero(starts[1:] != starts[:-1]) + 1).tolist(), len(weights)]
    return [slice(start, end) for start, end in pairwise(cuts) if end > start]
