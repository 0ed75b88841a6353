"""A run: builds a job's stages, or reuses them, checks the result and publishes it.

Dagster and the library both drive this.
"""

import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from dedup_assets.checks.evidence import Evidence, Verdict
from dedup_assets.errors import CheckFailedError, DedupError
from dedup_assets.job import Job
from dedup_assets.memory import give_back, watched
from dedup_assets.pipeline import CHECKS, PUBLISHED, REPORT, STAGES, fingerprints, is_current, lineage
from dedup_assets.stages import published_snapshot
from dedup_assets.stages.step import Step
from dedup_assets.store.database import Connect, Database, connect_directly, connection_config
from dedup_assets.store.files import flush_soon, read_json, remove, write_json
from dedup_assets.store.published import Published, drop_unpublished
from dedup_assets.store.stage_files import TABLES, Built, drafted, seal
from dedup_assets.store.user_store import UserStore
from dedup_assets.workers import Cluster, Workers


class Observer:
    """Is told how a run gets on. This one only keeps the checks' verdicts."""

    def __init__(self) -> None:
        self.verdicts: dict[str, Verdict] = {}

    def started(self, name: str) -> None:
        """Note that a stage or a check has begun."""

    def advanced(self, done: int, total: int | None) -> None:
        """Note how far its current pass is."""

    def finished(self, name: str) -> None:
        """Note that it has ended."""


class Run:
    """The caller holds the output folder's lock."""

    def __init__(self, job: Job, db: Database, workers: Workers, observer: Observer) -> None:
        self.job, self.db, self.observer = job, db, observer
        self.fingerprints = fingerprints(job)
        self.work = job.output.work(job.snapshot)
        self.workers = replace(workers, on_progress=observer.advanced)
        self.stages: dict[str, Built] = {}
        self.store = UserStore(self.work / "store", workers.memory)
        self.publishing = False  # then the store is put together, and files go to the disk, while later stages run
        self.made: set[str] = set()
        self._memo: dict[Hashable, Any] = {}

    @classmethod
    @contextmanager
    def open(cls, job: Job, observer: Observer | None = None, connect: Connect = connect_directly) -> Iterator["Run"]:
        """Start a run."""
        workers, work = job.settings.resources.workers(), job.output.work(job.snapshot)
        tidy(job)
        work.mkdir(parents=True, exist_ok=True)
        config = connection_config(workers.threads, workers.memory, work / "spill")
        with watched(workers.memory), _engine(job, work) as cluster, connect(config) as connection:
            workers = replace(workers, scratch=work, cluster=cluster)
            run = cls(job, Database(connection), workers, observer or Observer())
            with closing(run.store):
                yield run

    def find(self, name: str) -> Built | None:
        """Open a stage if it has been built for this very job."""
        if name not in self.stages and (built := Built.find(self._folder(name))):
            self.adopt(name, built)
        return self.stages.get(name)

    def adopt(self, name: str, built: Built) -> None:
        """Use a finished stage, wherever it lies."""
        self.stages[name] = built
        self.db.attach(built.folder / TABLES)

    def build(self, *names: str) -> Built:
        """Build stages and their ancestors, as far as they are not there already. Return the last."""
        for name in lineage(*names):
            if not self.find(name):
                self._build(name)
        return self.stages[names[-1]]

    def judge(self, name: str, folder: Path) -> Verdict:
        """Run a check on the outputs in a folder."""
        with self._observed(name):
            verdict = self.observer.verdicts[name] = CHECKS[name](Evidence(self.step(), folder))
        return verdict

    def step(self) -> Step:
        """Give access to all that has been built."""
        return self._step(self.work, *self.stages)

    def check(self, name: str) -> Verdict:
        """Run a check on this job's report, and keep its verdict for publishing."""
        verdict = self.judge(name, self.build(REPORT).folder)
        write_json(self._verdict_file(name), asdict(verdict))
        return verdict

    def publish(self) -> Published:
        """Swap in the new result. Refuse unless every stage is current and every check has passed on it."""
        if self.job.previous and is_current(self.job):
            return self.job.previous
        if missing := [name for name in STAGES if not self.find(name)]:
            raise DedupError(
                f"Nothing was published: {', '.join(missing)} must be materialized for the current input first."
            )
        stated = {name: read_json(self._verdict_file(name)) for name in CHECKS}
        if unchecked := [name for name, verdict in stated.items() if not verdict]:
            raise DedupError(f"Nothing was published: {', '.join(unchecked)} must run first on the current report.")
        verdicts = {name: Verdict(**verdict) for name, verdict in stated.items()}
        require_passed(verdicts)
        with self._observed(PUBLISHED):
            result = published_snapshot.build(
                self._step(self.work, REPORT),
                {name: (verdict.passed, verdict.finding) for name, verdict in verdicts.items()},
                self.store,
            )
        tidy(replace(self.job, previous=result))
        return result

    def _build(self, name: str) -> None:
        remove(self._verdicts)
        with self._observed(name), drafted(self._folder(name)) as draft:
            started = time.perf_counter()
            self.db.create(draft / TABLES)
            facts = STAGES[name].build(self._step(draft, *STAGES[name].parents))
            self.db.finish()
            seal(draft, facts, time.perf_counter() - started)
        self.adopt(name, Built.open(self._folder(name)))
        self.made.add(name)
        if self.publishing:
            self.store.add(self.stages[each] for each in STAGES if each in self.stages)
            flush_soon(self.stages[name].folder)

    def _step(self, folder: Path, *parents: str) -> Step:
        before = {name: self.stages[name] for name in lineage(*parents)}
        return Step(self.job, self.fingerprints, before, folder, self.db, self.workers, self._memo)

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


def _engine(job: Job, work: Path) -> AbstractContextManager[Cluster | None]:
    resources = job.settings.resources
    if resources.engine == "local" or not resources.address:
        return nullcontext()
    from dedup_assets.cluster import connected

    return connected(resources.address, work)


def require_passed(verdicts: Mapping[str, Verdict]) -> None:
    """Raise if a blocking check has failed."""
    if failed := [f"{name} failed: {verdict.finding}." for name, verdict in verdicts.items() if verdict.blocks]:
        raise CheckFailedError("\n".join([*failed, "Nothing was published."]))


def tidy(job: Job) -> None:
    """Delete what neither the job nor the published result needs: old stages, and whatever a killed run left."""
    drop_unpublished(job.output, job.snapshot)
    job.output.drop_stages(job.snapshot, fingerprints(job), job.previous.manifest.fingerprints if job.previous else {})
