"""A run: builds a job's stages, or reuses them, checks the result and publishes it.

Dagster and the library both drive this.
"""

import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from dedup_assets.checks.evidence import CheckResult, Evidence
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import CHECKS, PUBLISHED, REPORT, STAGES, fingerprints, is_current, lineage
from dedup_assets.engine.plan import Plan
from dedup_assets.errors import CheckFailedError, DedupError
from dedup_assets.runtime.memory import give_back, watched
from dedup_assets.runtime.workers import Cluster, Workers
from dedup_assets.stages import published_snapshot
from dedup_assets.store.database import Connect, Database, connect_directly, connection_config
from dedup_assets.store.files import flush_soon, read_json, remove, write_json
from dedup_assets.store.published import Published, drop_unpublished
from dedup_assets.store.stage_files import TABLES, StageOutput, drafted, seal
from dedup_assets.store.user_store import UserStore


class Observer:
    """Is told how a run gets on. This one only keeps the checks' verdicts."""

    def __init__(self) -> None:
        self.verdicts: dict[str, CheckResult] = {}

    def started(self, name: str) -> None:
        """Note that a stage or a check has begun."""

    def advanced(self, done: int, total: int | None) -> None:
        """Note how far its current pass is."""

    def finished(self, name: str) -> None:
        """Note that it has ended."""


class Execution:
    """The caller holds the output folder's lock."""

    def __init__(self, plan: Plan, db: Database, workers: Workers, observer: Observer) -> None:
        self.plan, self.db, self.observer = plan, db, observer
        self.fingerprints = fingerprints(plan)
        self.work = plan.output.work(plan.snapshot)
        self.workers = replace(workers, on_progress=observer.advanced)
        self.stages: dict[str, StageOutput] = {}
        self.store = UserStore(self.work / "store", workers.memory)
        self.publishing = False  # then the store is put together, and files go to the disk, while later stages run
        self.made: set[str] = set()
        self._memo: dict[Hashable, Any] = {}

    @classmethod
    @contextmanager
    def open(
        cls, plan: Plan, observer: Observer | None = None, connect: Connect = connect_directly
    ) -> Iterator["Execution"]:
        """Start a run."""
        workers, work = plan.settings.resources.workers(), plan.output.work(plan.snapshot)
        tidy(plan)
        work.mkdir(parents=True, exist_ok=True)
        config = connection_config(workers.threads, workers.memory, work / "spill")
        with watched(workers.memory), _engine(plan, work) as cluster, connect(config) as connection:
            workers = replace(workers, scratch=work, cluster=cluster)
            run = cls(plan, Database(connection), workers, observer or Observer())
            with closing(run.store):
                yield run

    def find(self, name: str) -> StageOutput | None:
        """Open a stage if it has been built for this very job."""
        if name not in self.stages and (built := StageOutput.find(self._folder(name))):
            self.adopt(name, built)
        return self.stages.get(name)

    def adopt(self, name: str, built: StageOutput) -> None:
        """Use a finished stage, wherever it lies."""
        self.stages[name] = built
        self.db.attach(built.folder / TABLES)

    def build(self, *names: str) -> StageOutput:
        """Build stages and their ancestors, as far as they are not there already. Return the last."""
        for name in lineage(*names):
            if not self.find(name):
                self._build(name)
        return self.stages[names[-1]]

    def judge(self, name: str, folder: Path) -> CheckResult:
        """Run a check on the outputs in a folder."""
        with self._observed(name):
            verdict = self.observer.verdicts[name] = CHECKS[name](Evidence(self.step(), folder))
        return verdict

    def step(self) -> StageContext:
        """Give access to all that has been built."""
        return self._step(self.work, *self.stages)

    def check(self, name: str) -> CheckResult:
        """Run a check on this job's report, and keep its verdict for publishing."""
        verdict = self.judge(name, self.build(REPORT).folder)
        write_json(self._verdict_file(name), asdict(verdict))
        return verdict

    def publish(self) -> Published:
        """Swap in the new result. Refuse unless every stage is current and every check has passed on it."""
        if self.plan.previous and is_current(self.plan):
            return self.plan.previous
        if missing := [name for name in STAGES if not self.find(name)]:
            raise DedupError(
                f"Nothing was published: {', '.join(missing)} must be materialized for the current input first."
            )
        stated = {name: read_json(self._verdict_file(name)) for name in CHECKS}
        if unchecked := [name for name, verdict in stated.items() if not verdict]:
            raise DedupError(f"Nothing was published: {', '.join(unchecked)} must run first on the current report.")
        verdicts = {name: CheckResult(**verdict) for name, verdict in stated.items()}
        require_passed(verdicts)
        with self._observed(PUBLISHED):
            result = published_snapshot.build(
                self._step(self.work, REPORT),
                {name: (verdict.passed, verdict.finding) for name, verdict in verdicts.items()},
                self.store,
            )
        tidy(replace(self.plan, previous=result))
        return result

    def _build(self, name: str) -> None:
        remove(self._verdicts)
        with self._observed(name), drafted(self._folder(name)) as draft:
            started = time.perf_counter()
            self.db.create(draft / TABLES)
            facts = STAGES[name].build(self._step(draft, *STAGES[name].parents))
            self.db.finish()
            seal(draft, facts, time.perf_counter() - started)
        self.adopt(name, StageOutput.open(self._folder(name)))
        self.made.add(name)
        if self.publishing:
            self.store.add(self.stages[each] for each in STAGES if each in self.stages)
            flush_soon(self.stages[name].folder)

    def _step(self, folder: Path, *parents: str) -> StageContext:
        before = {name: self.stages[name] for name in lineage(*parents)}
        return StageContext(self.plan, self.fingerprints, before, folder, self.db, self.workers, self._memo)

    def _folder(self, name: str) -> Path:
        return self.work / f"{name}-{self.fingerprints[name]}"

    @property
    def _verdicts(self) -> Path:
        return self.work / f"{PUBLISHED}-{self.fingerprints[PUBLISHED]}"

    def _verdict_file(self, check: str) -> Path:
        return self._verdicts / f"{check}.json"

    @contextmanager
    def _observed(self, name: str) -> Iterator[None]:
        self.observer.started(name)
        yield
        give_back(self.workers.memory)
        self.observer.finished(name)


def _engine(plan: Plan, work: Path) -> AbstractContextManager[Cluster | None]:
    resources = plan.settings.resources
    if resources.engine == "local" or not resources.address:
        return nullcontext()
    from dedup_assets.runtime.ray_engine import connected

    return connected(resources.address, work)


def require_passed(verdicts: Mapping[str, CheckResult]) -> None:
    """Raise if a blocking check has failed."""
    if failed := [f"{name} failed: {verdict.finding}." for name, verdict in verdicts.items() if verdict.blocks]:
        raise CheckFailedError("\n".join([*failed, "Nothing was published."]))


def tidy(plan: Plan) -> None:
    """Delete what neither the job nor the published result needs: old stages, and whatever a killed run left."""
    drop_unpublished(plan.output, plan.snapshot)
    plan.output.drop_stages(
        plan.snapshot, fingerprints(plan), plan.previous.manifest.fingerprints if plan.previous else {}
    )
