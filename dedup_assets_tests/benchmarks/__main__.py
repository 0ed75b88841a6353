"""Time every shape and feature through the command, Python and Dagster, at two sizes, beside Daft and rensa.

By default it does everything, which takes over an hour. Every shape has the case race, files has small_files too, and
pages has all the others.
"""

import argparse
import tempfile
from pathlib import Path

from dedup_assets_tests.benchmarks import shapes
from dedup_assets_tests.benchmarks.cases import Bench, cases_for, features, race

WAYS, SIZES = ["command", "python", "dagster", "daft", "rensa"], ["small", "large"]
CASES = sorted({case.__name__ for shape in shapes.SHAPES for case in cases_for(shape)})


def options():
    parser = argparse.ArgumentParser("python -m dedup_assets_tests.benchmarks", description=__doc__)
    for name, choices in ("shapes", list(shapes.SHAPES)), ("sizes", SIZES), ("cases", CASES), ("ways", WAYS):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument(
        "--corpus", type=Path, help="a folder of Parquet files with id and text, in place of the shapes"
    )
    asked = parser.parse_args()
    if not any(case.__name__ in asked.cases for shape in asked.shapes for case in cases_for(shape)):
        parser.error("none of these shapes has any of these cases")
    return asked


def show(corpus, bench, cases):
    """Print a row for each case. A ratio is to the corpus's first figure."""
    base = None
    for name, costs in (row for case in cases for row in case(bench) if row[1].keys() & bench.ways):
        base = base or next(costs[way] for way in WAYS if way in costs).seconds
        cells = (
            f"{cost.seconds:.1f} s, ×{cost.seconds / base:.2f}, {cost.gigabytes:.1f} GB"
            if (cost := costs.get(way))
            else ""
            for way in bench.ways
        )
        print(f"| {corpus} | {name} | {' | '.join(cells)} |", flush=True)


def main(asked):
    with tempfile.TemporaryDirectory() as folder:  # compiles the kernels, and installs the peers
        shapes.write("pages", 500, Path(folder, "in"))
        list(race(Bench(Path(folder, "in"), Path(folder), asked.ways)))
        if "features" in asked.cases and (asked.corpus or "pages" in asked.shapes):
            list(features(Bench(Path(folder, "in"), Path(folder), ["python"])))
    print(f"| Corpus | Case | {' | '.join(asked.ways)} |\n|{'---|' * (len(asked.ways) + 2)}")
    corpora = [(shape, shapes.SHAPES[shape][1 + SIZES.index(size)]) for shape in asked.shapes for size in asked.sizes]
    for shape, count in [("pages", None)] if asked.corpus else corpora:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(asked.corpus.absolute() if asked.corpus else Path(folder, "in"), Path(folder), asked.ways)
            if count:
                shapes.write(shape, count, bench.corpus)
            cases = [case for case in cases_for(shape) if case.__name__ in asked.cases]
            show(f"{shape}, {count:,}" if count else asked.corpus.name, bench, cases)


if __name__ == "__main__":
    main(options())
