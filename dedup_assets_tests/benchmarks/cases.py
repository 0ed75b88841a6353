"""What is timed. Each case yields rows of a name and, for each way in, its cost."""

import gzip
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import tomlkit

from dedup_assets.store.files import remove
from dedup_assets_tests import two_nodes
from dedup_assets_tests.benchmarks.timing import cost_of
from dedup_assets_tests.support import DEDUP, ROOT, Snapshot

# What the peers do: exact and near copies over the whole corpus.
SAME_WORK = {f"{stage}.action": "off" for stage in ("boilerplate", "containment", "passages")}
SAME_WORK |= {"scope.cross_source": "remove", "keep.may_lose": "anything"}
FEATURES = {
    **{f"profile {name}": {"profile": name} for name in ("news", "email", "ocr", "code", "versions", "extraction")},
    "removing parts": {f"{stage}.action": "remove" for stage in ("boilerplate", "containment", "passages")},
    "time gap": {"scope.max_time_gap": 90, "keep.rule": ["latest"]},
    "split": {"split.test": 0.1},
    "2 GB": {"resources.memory": "2GB"},
}
_EMBEDDED_SHARE = 50  # the opening of one record in so many: a model is far slower than all the rest
_LIBRARY = """
import sys, polars, dedup_assets
dedup_assets.deduplicate(polars.read_parquet(sys.argv[1] + "/*.parquet"), sys.argv[2])
"""
_LOOKUPS = """
import sys, polars, dedup_assets
lookup = dedup_assets.Lookup(sys.argv[1])
for text in polars.read_parquet(sys.argv[2])["text"].head(200):
    lookup.find(text + " x", sys.argv[3])
"""


@dataclass
class Bench:
    """`corpus` is a folder of Parquet files. `ways` are the ways in, and the peers, that are wanted."""

    corpus: Path
    work: Path
    ways: list[str]

    @property
    def out(self):
        return self.work / "out"

    def frame(self):
        return pl.read_parquet(self.corpus / "*.parquet")

    def run(self, settings, ways=("command", "python", "dagster"), source=None):
        """Time a first run through each way. The command's result is left in `out`."""
        landing, config, source = self.work / "landing", self.work / "dedup.toml", source or self.corpus
        shutil.rmtree(landing, ignore_errors=True)
        landing.mkdir()
        (landing / "1").symlink_to(source)
        project = {"project.landing": str(landing), "project.out": str(self.out), "project.settle_seconds": 0}
        lines = (f"{key} = {tomlkit.item(value).as_string()}\n" for key, value in (settings | project).items())
        config.write_text("".join(lines))
        costs = {}
        for way in [each for each in ways if each in self.ways][::-1]:
            shutil.rmtree(self.out, ignore_errors=True)
            costs[way] = getattr(self, f"_{way}")(source, config) if way not in ("daft", "rensa") else self._peer(way)
        return costs

    def dedup(self, *arguments):
        return {"command": cost_of(DEDUP, *arguments)}

    def _command(self, source, config):
        return cost_of(DEDUP, "run", source, "--config", config, "--snapshot", "1")

    def _python(self, source, config):
        return cost_of(sys.executable, "-c", _LIBRARY, source, config)

    def _dagster(self, source, config):
        """Dagster's own command, on the definitions that its UI loads."""
        home = self.work / "dagster"
        home.mkdir(exist_ok=True)
        shutil.copy(ROOT / "dagster.yaml", home)
        environment = os.environ | {"DAGSTER_HOME": str(home), "DEDUP_PROJECT": str(config)}
        adding = "import dagster; dagster.DagsterInstance.get().add_dynamic_partitions('snapshots', ['1'])"
        cost_of(sys.executable, "-c", adding, env=environment)
        selected = ["-m", "dedup_assets.definitions", "--select", "*", "--partition", "1"]
        return cost_of(Path(DEDUP).with_name("dagster"), "asset", "materialize", *selected, env=environment)

    def _peer(self, name):
        cost = cost_of(
            "uv", "run", "--quiet", Path(__file__).with_name("peers.py"), name, self.corpus, self.work / name
        )
        remove(self.work / name)
        return cost


def race(bench):
    yield "the peers' work", bench.run(SAME_WORK, ("command", "python", "dagster", "daft", "rensa"))
    yield "defaults", bench.run({})


def small_files(bench):
    """The peers read no folder of documents, so the same records as Parquet are the yardstick."""
    folder = bench.work / "texts"
    for number, text in enumerate(bench.frame()["text"]):
        (path := folder / f"{number // 1000}/{number}.txt").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    yield "a file each", bench.run({}, ("command", "dagster"), folder)


def features(bench):
    for name, settings in FEATURES.items():
        yield name, bench.run(settings)
    frame, few = bench.frame(), bench.work / "few"
    items = frame.select(pl.col("text").str.slice(100, 300)).sample(len(frame) // 100, seed=1)
    pl.concat([items, frame.select(pl.col("text").str.head(300).str.reverse())[::10]]).write_parquet(
        bench.work / "q.parquet"
    )
    yield "leaks", bench.run({"eval.quiz.path": str(bench.work / "q.parquet")})
    few.mkdir()
    frame[::_EMBEDDED_SHARE].with_columns(pl.col("text").str.head(200)).write_parquet(few / "0.parquet")
    yield f"meaning, 1 in {_EMBEDDED_SHARE}", bench.run({"semantic.action": "flag"}, source=few)


def formats(bench):
    frame = bench.frame()
    writers = {
        "jsonl": frame.write_ndjson,
        "jsonl.gz": lambda path: path.write_bytes(gzip.compress(frame.write_ndjson().encode(), 1)),
        "csv": frame.write_csv,
    }
    for name, write in writers.items():
        (folder := bench.work / name).mkdir()
        write(folder / f"all.{name}")
        yield f"as {name}", bench.run({}, ("command", "dagster"), folder)


def afterwards(bench):
    """What is done with a result."""
    first, result, some = (
        ["run", bench.corpus, "--out", bench.out, "--snapshot", "1"],
        bench.out / "1",
        bench.work / "some.parquet",
    )
    shutil.rmtree(bench.out, ignore_errors=True)
    yield "first run", bench.dedup(*first)
    yield "the same again", bench.dedup(*first)
    yield "another threshold", bench.dedup(*first, "--set", "near.threshold=0.85")
    bench.frame()[::10].write_parquet(some)
    yield "a tenth, alone", bench.dedup("run", some, "--out", bench.work / "alone")
    yield "a tenth, after the whole", bench.dedup("run", some, "--out", bench.out, "--snapshot", "2")
    removed = Snapshot(result).table("decisions").filter(~pl.col("kept"))["id"][0]
    yield "check", bench.dedup("check", result)
    yield "explain", bench.dedup("explain", result, removed)
    yield "diff", bench.dedup("diff", result, bench.out / "2")
    yield "export", bench.dedup("export", result, "--out", bench.work / "kept.parquet")
    yield "counts", bench.dedup("counts", bench.out, "--out", bench.work / "counts.parquet")
    yield "sample", bench.dedup("sample", result, "--out", bench.work / "pairs.csv")
    yield "preview", bench.dedup("preview", bench.corpus)
    for method in ("minhash", "simhash"):
        yield f"lookup of a tenth, {method}", bench.dedup("lookup", bench.out, some, "--method", method)
        if "python" in bench.ways:
            yield f"200 lookups, {method}", {"python": cost_of(sys.executable, "-c", _LOOKUPS, bench.out, some, method)}
    yield "forget", bench.dedup("forget", bench.out, "--id", removed, "--snapshot", "1")


def ray(bench):
    """The processor time of the command is then the driver's."""
    if two_nodes.can_start():
        with two_nodes.two_nodes() as cluster:
            for name, settings in ("the peers' work", SAME_WORK), ("defaults", {}):
                local = bench.run(settings, ["command"])["command"]
                shutil.rmtree(bench.out)
                given = [DEDUP, "run", bench.corpus, "--config", bench.work / "dedup.toml", *two_nodes.ON_RAY]
                cost = cost_of(*cluster.inside(*given), env=os.environ | two_nodes.ENVIRONMENT)
                yield (
                    f"{name} on Ray: the driver has {cost.cpu / local.cpu:.0%} of the local CPU time",
                    {"command": cost},
                )


def cases_for(shape):
    extra = {"pages": [features, formats, afterwards, ray], "files": [small_files]}
    return [race, *extra.get(shape, [])]
