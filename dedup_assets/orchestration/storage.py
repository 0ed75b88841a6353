"""Sparing a run in this process most of what Dagster's SQLite storage costs: about a second, whatever the input."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from alembic.config import Config
from alembic.script import ScriptDirectory
from dagster import DagsterInstance
from sqlalchemy import create_engine, event

_STORAGES = ("event_log.sqlite.sqlite_event_log", "runs.sqlite.sqlite_run_storage")


def _commit_without_waiting(connection: sqlite3.Connection, _: object) -> None:
    """Each event would wait for the disk behind the stages' files. In WAL mode a power cut then loses only events."""
    connection.execute("PRAGMA synchronous = NORMAL")


@contextmanager
def reusing_engines() -> Iterator[None]:
    """Dagster makes an engine for each query, and so compiles it again, and reads all migrations for each file."""
    made: dict[object, Any] = {}
    from_config = ScriptDirectory.from_config

    def engine(address: str, **options: Any) -> Any:
        if (key := repr((address, options))) not in made:
            made[key] = create_engine(address, **options)
            event.listen(made[key], "connect", _commit_without_waiting)
        return made[key]

    def migrations(config: Config) -> Any:
        key = config.config_file_name, config.get_main_option("script_location")
        return made.get(key) or made.setdefault(key, from_config(config))

    with ExitStack() as stack:
        for name in _STORAGES:
            stack.enter_context(patch(f"dagster._core.storage.{name}.create_engine", engine, create=True))
        stack.enter_context(patch.object(ScriptDirectory, "from_config", migrations))
        yield


@contextmanager
def held_open(instance: DagsterInstance, run_id: str) -> Iterator[None]:
    """Dagster connects anew for each event, and closing a file's last connection waits for the disk."""
    instance.all_logs(run_id)  # makes the run's own file
    history = Path(instance.root_directory, "history")
    with ExitStack() as stack:
        for path in history / "runs.db", history / "runs" / "index.db", history / "runs" / f"{run_id}.db":
            if path.exists():
                stack.enter_context(closing(sqlite3.connect(path))).execute("PRAGMA schema_version").fetchall()
        yield
