"""Progress bars: one for each stage and check, on a terminal only."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from dedup_assets.engine.execution import Observer


class _Bars(Observer):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress

    def started(self, name: str) -> None:
        self._progress.add_task(name, total=None)

    def advanced(self, done: int, total: int | None) -> None:
        if total and done < total:
            self._progress.update(self._progress.task_ids[-1], completed=done, total=total)

    def finished(self, name: str) -> None:
        self._progress.update(self._progress.task_ids[-1], completed=1, total=1)


@contextmanager
def progress_bars() -> Iterator[Observer]:
    """Show the bars while the block runs, and clear them after."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield Observer()
        return
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, refresh_per_second=5) as progress:
        yield _Bars(progress)
