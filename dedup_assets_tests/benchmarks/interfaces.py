"""Time each way in on a folder of Parquet files: python -m dedup_assets_tests.benchmarks.interfaces CORPUS"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from dedup_assets import Lookup, deduplicate
from dedup_assets_tests.support import command


def seconds(action):
    started = time.perf_counter()
    outcome = action()
    if getattr(outcome, "returncode", 0):
        sys.exit(outcome.stderr)
    return time.perf_counter() - started


def measure(corpus, work):
    def run(source, out, *options):
        return seconds(lambda: command("run", source, "--out", work / out, *options))

    files = sorted(corpus.glob("*.parquet"))
    tenth = work / "tenth"
    tenth.mkdir()
    for file in files[: max(len(files) // 10, 1)]:
        shutil.copy(file, tenth)
    run(files[0], "warm-up")

    first = run(corpus, "out", "--snapshot", "1")
    yield "first run", first, first
    yield "the same again", run(corpus, "out", "--snapshot", "1"), first
    yield "another threshold", run(corpus, "out", "--snapshot", "1", "--set", "near.threshold=0.85"), first
    yield "dedup check", seconds(lambda: command("check", work / "out/1")), first

    texts = pl.read_parquet(files[0])["text"].sample(200, seed=1, with_replacement=True)
    lookup = Lookup(work / "out")
    for method in ("minhash", "simhash"):
        yield f"first {method} lookup", seconds(lambda method=method: lookup.find(texts[0] + " x", method)), first
        times = sorted(seconds(lambda text=text, method=method: lookup.find(f"{text} x", method)) for text in texts)
        yield f"warm {method} lookup, median", statistics.median(times), None
        yield f"warm {method} lookup, 95th percentile", times[190], None

    alone = run(tenth, "alone")
    yield "a tenth, no history", alone, alone
    yield "a tenth, after the whole", run(tenth, "out", "--snapshot", "2"), alone
    frame = pl.read_parquet(tenth / "*.parquet")
    yield "a tenth, deduplicate(frame)", seconds(lambda: deduplicate(frame)), alone
    frame.write_ndjson(work / "tenth.jsonl")
    yield "a tenth, as JSON Lines", run(work / "tenth.jsonl", "lines"), alone


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, taken, base in measure(Path(sys.argv[1]), Path(folder)):
            print(f"{name:40}{taken:9.3f} s" + (f"{taken / base:7.2f}x" if base else ""), flush=True)
