"""DuckDB connections, and the SQL files that run on them."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

STORAGE_VERSION = "v1.4.0"

Connect = Callable[[dict[str, Any]], AbstractContextManager[duckdb.DuckDBPyConnection]]

_LEAST_MEMORY = 128_000_000
_SQL = Path(__file__).parents[1] / "sql"


def connect_directly(config: dict[str, Any]) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
    """Open an in-memory database, without Dagster."""
    return closing(duckdb.connect(config=config))


def connection_config(threads: int, memory: int, spill: Path) -> dict[str, Any]:
    """Return the options that every connection has."""
    return {
        "threads": threads,
        "memory_limit": f"{max(memory // 5, _LEAST_MEMORY)}B",
        "temp_directory": str(spill),
        "storage_compatibility_version": STORAGE_VERSION,
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }


@cache
def _statement(name: str) -> str:
    return (_SQL / f"{name}.sql").read_text(encoding="utf-8")


class Database:
    """A connection. Values reach SQL as bound parameters or Arrow tables, never as text."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._catalogs: dict[Path, str] = {}
        connection.execute("SET enable_progress_bar = false")

    def create(self, path: Path) -> None:
        """Start the file that new tables go to."""
        self._connection.execute("USE memory; DETACH DATABASE IF EXISTS target")  # a failed stage leaves its own
        self._connection.execute("ATTACH $path AS target", {"path": str(path)})
        self._connection.execute("USE target")

    def finish(self) -> None:
        """Write that file out and close it. Detaching would do both, but would hide a full disk."""
        self._connection.execute("CHECKPOINT target; USE memory; DETACH target")

    def attach(self, path: Path) -> None:
        """Make a finished file's tables readable by their own names."""
        if path not in self._catalogs:
            catalog = self._catalogs[path] = f"file_{len(self._catalogs)}"
            self._connection.execute(f"ATTACH $path AS {catalog} (READ_ONLY)", {"path": str(path)})
            for (name,) in self._connection.execute(f"SHOW TABLES FROM {catalog}").fetchall():
                self._connection.execute(f"CREATE TEMP VIEW {name} AS FROM {catalog}.{name}")

    def copy_from(self, path: Path) -> None:
        """Copy a finished file's tables into the new one."""
        self.attach(path)
        self._connection.execute(f"COPY FROM DATABASE {self._catalogs[path]} TO target")

    def lend(self, name: str, table: pa.Table | Mapping[str, Any]) -> None:
        """Let SQL read Arrow data or arrays under a name."""
        self._connection.register(name, table if isinstance(table, pa.Table) else pa.table(dict(table)))

    def withdraw(self, name: str) -> None:
        """Let go of what was lent."""
        self._connection.unregister(name)

    def save(self, name: str, table: pa.Table | Mapping[str, Any]) -> None:
        """Store Arrow data or arrays as a table."""
        self.lend("unsaved", table)
        self._connection.execute(f"CREATE TABLE {name} AS FROM unsaved")
        self.withdraw("unsaved")

    def read(self, name: str, *columns: str) -> pa.Table:
        """Return columns of a table, in stored order."""
        return (
            self._connection.table(name)
            .select(*(map(duckdb.ColumnExpression, columns) if columns else ["*"]))
            .to_arrow_table()
        )

    def preview(self, name: str, rows: int) -> tuple[int, pa.Table]:
        """Return a table's length and its first rows."""
        table = self._connection.table(name)
        return len(table), table.limit(rows).to_arrow_table()

    def read_file(self, path: Path, name: str) -> pa.Table:
        """Return a table of a file that is no stage of this run."""
        self._connection.execute("ATTACH $path AS visited (READ_ONLY)", {"path": str(path)})
        table = self.read(f"visited.{name}")
        self._connection.execute("DETACH visited")
        return table

    def run(self, name: str, **parameters: object) -> pa.Table:
        """Run `sql/NAME.sql` and return the rows of its last statement."""
        try:
            for statement in self._connection.extract_statements(_statement(name)):
                rows = self._connection.sql(
                    statement, params={key: parameters[key] for key in statement.named_parameters}
                )
            return pa.table({}) if rows is None else rows.to_arrow_table()
        except duckdb.Error as error:
            error.add_note(f"in sql/{name}.sql")
            raise

    def row(self, name: str, **parameters: object) -> dict[str, Any]:
        """Run a file whose last statement gives one row."""
        row: dict[str, Any] = self.run(name, **parameters).to_pylist()[0]
        return row
