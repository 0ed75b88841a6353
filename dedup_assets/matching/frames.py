"""Frames: a first and a last line that a few unrelated texts share, as the pages of a small site do."""

import numpy as np
import polars as pl

from dedup_assets.kernels.jit import Numbers
from dedup_assets.kernels.lines import outer_lines
from dedup_assets.matching.collection import Collection
from dedup_assets.runtime.workers import Workers, slices

FEWEST_FRAMED = 3  # texts that go on differently after the first line, and differently before the last


def frames_of(collection: Collection, records: Numbers, workers: Workers) -> Numbers:
    """Return for each record the units of its first and last line if those are a frame, and otherwise zeros."""

    def lines_of(rows: slice) -> pl.DataFrame:
        count = rows.stop - rows.start
        keys, sizes = np.zeros((count, 4), np.uint64), np.zeros((count, 4), np.int64)
        outer_lines(
            collection.texts._replace(offsets=collection.texts.offsets[rows.start : rows.stop + 1]), keys, sizes
        )
        inner = {"frame": keys[:, 0] ^ keys[:, 2] << np.uint64(1), "second": keys[:, 1], "penultimate": keys[:, 3]}
        lines = pl.DataFrame(inner | {"head": sizes[:, 0], "foot": sizes[:, 2]})
        return lines.with_row_index("record", rows.start).filter(sizes[:, 0] + sizes[:, 2] < collection.sizes[rows])

    lines = pl.concat(workers.map(lines_of, slices(len(collection))))
    wanted = pl.DataFrame({"record": records}, {"record": pl.UInt32})
    lines = lines.join(lines.join(wanted, on="record", how="semi"), on="frame", how="semi")
    unrelated = pl.min_horizontal(pl.col("second", "penultimate").n_unique().over("frame")) >= FEWEST_FRAMED
    found = wanted.join(lines.filter(unrelated), on="record", how="left", maintain_order="left")
    return np.ascontiguousarray(found["head", "foot"].fill_null(0).to_numpy(), np.int64)
