"""Progress bars: one for each stage and check, on a terminal only."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from dedup_assets.cli.terminal import say
from dedup_assets.engine.execution import Observer


class _Terminal(Observer):
    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self._bars = Progress(
            *columns, console=console, transient=True, refresh_per_second=5, disable=not console.is_terminal
        )

    def started(self, name: str) -> None:
        self._bars.start()
        self._bars.add_task(name, total=None)

    def advanced(self, done: int, total: int | None) -> None:
        if total and done < total and self._bars.task_ids:
            self._bars.update(self._bars.task_ids[-1], completed=done, total=total)

    def finished(self, name: str) -> None:
        self._bars.update(self._bars.task_ids[-1], completed=1, total=1)

    def tell(self, message: str) -> None:
        self.clear()
        say(message)

    def clear(self) -> None:
        if not self._bars.disable:
            self._bars.stop()
        for task in self._bars.task_ids:
            self._bars.remove_task(task)


@contextmanager
def terminal() -> Iterator[Observer]:
    """Show bars and messages while the block runs."""
    observer = _Terminal()
    try:
        yield observer
    finally:
        observer.clear()
