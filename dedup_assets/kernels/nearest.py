"""The nearest few of many rows, for a sample of rows."""

import numpy as np
from numpy.typing import NDArray

from dedup_assets.kernels.jit import Bytes, Numbers, kernel

Grid = NDArray[np.float32]


@kernel
def agreements(left: Bytes, right: Bytes, out: Grid) -> None:
    """Write the share of places in which each row of `left` equals each of `right`."""
    for row in range(len(left)):
        own = left[row]
        for column in range(len(right)):
            other = right[column]
            same = np.uint16(0)
            for place in range(len(own)):
                same = np.uint16(same + np.uint16(own[place] == other[place]))
            out[row, column] = same / len(own)


@kernel
def keep_best(scores: Grid, first: int, starts: Numbers, ends: Numbers, best: Grid, partners: Numbers) -> None:
    """Merge columns, numbered from `first`, into each row's best. A row takes only those from its start to its end."""
    for row in range(len(scores)):
        for column in range(max(starts[row] - first, 0), min(ends[row] - first, scores.shape[1])):
            score = scores[row, column]
            place = best.shape[1]
            while place and score > best[row, place - 1]:
                place -= 1
                if place + 1 < best.shape[1]:
                    best[row, place + 1], partners[row, place + 1] = best[row, place], partners[row, place]
                best[row, place], partners[row, place] = score, first + column
