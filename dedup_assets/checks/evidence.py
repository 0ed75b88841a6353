"""What a check looks at, and what it answers."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dedup_assets.checks.claims import Claims
from dedup_assets.engine.context import StageContext
from dedup_assets.errors import DedupError
from dedup_assets.store.files import read_json


@dataclass(frozen=True)
class CheckResult:
    """A check's answer. A failure that is not `blocking` is a warning."""

    passed: bool
    finding: str
    blocking: bool = True

    @classmethod
    def of(cls, faults: Mapping[str, int | bool], success: str) -> "CheckResult":
        """Pass unless some fault has a count."""
        found = [fault if count is True else f"{fault}: {count:,}" for fault, count in faults.items() if count]
        return cls(not found, "; ".join(found) or success)

    @property
    def blocks(self) -> bool:
        """Whether publishing must stop."""
        return self.blocking and not self.passed


@dataclass(frozen=True)
class Evidence:
    """`folder` holds the outputs under test. `step` gives the stored records, normalised and grouped."""

    step: StageContext
    folder: Path

    @property
    def report(self) -> dict[str, Any]:
        """The report under test."""
        report = read_json(self.folder / "report.json")
        if not isinstance(report, dict):
            raise DedupError("report.json is missing or is not a JSON object")
        return report

    @property
    def claims(self) -> Claims:
        """The decisions under test."""
        return self.step.once("claims", lambda: Claims.read(self.step, self.folder))

    def show_decisions(self) -> None:
        """Let SQL read the decisions as they are, under the name `written`."""
        self.step.db.run("checks/written", files=f"{glob.escape(str(self.folder))}/decisions/*.parquet")
