"""What reading HTML costs: python -m dedup_assets_tests.benchmarks.html_files FOLDER_OF_HTML"""

import shutil
import statistics
import sys
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl
from selectolax.lexbor import LexborHTMLParser

from dedup_assets.readers.documents.web import html_text
from dedup_assets_tests.benchmarks.timing import cost_of
from dedup_assets_tests.support import DEDUP


def median(action):
    return statistics.median(timeit.repeat(action, number=1, repeat=3))


def run(source, work, *options):
    def afresh():
        shutil.rmtree(work / "out", ignore_errors=True)
        return cost_of(DEDUP, "run", source, "--out", work / "out", *options).seconds

    return statistics.median(afresh() for _ in range(3))


def parse(path):
    return len(LexborHTMLParser(path.read_bytes()).text())


def extract(path):
    return len(html_text(path.read_text(errors="replace")))


def html(corpus, work):
    paths = sorted(corpus.rglob("*.html"))
    with ProcessPoolExecutor() as pool:
        bare, own = (median(lambda how=how: sum(pool.map(how, paths, chunksize=100))) for how in (parse, extract))
    whole = run(corpus, work, "--set", "input.on_error=skip")
    records = pl.concat(map(pl.read_parquet, sorted((work / "out/default/records").glob("*.parquet"))))
    (work / "parquet").mkdir()
    for place, part in enumerate(records.select("id", "text").iter_slices(8000)):
        part.write_parquet(work / f"parquet/{place}.parquet", row_group_size=1000)
    base = run(work / "parquet", work)
    print(f"{len(paths):,} files: {whole:.1f} s. The same records as Parquet: {base:.1f} s")
    print(f"Their text alone: {own:.1f} s, so reading takes {(whole - base) / own:.2f} times that")
    print(f"Lexbor alone, with no layout: {bare:.1f} s, so {(whole - base) / bare:.2f} times that")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        html(Path(sys.argv[1]), Path(folder))
