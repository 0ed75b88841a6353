"""Which records come from files with the same bytes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dedup_assets.kernels.jit import Flags, Numbers


@dataclass(frozen=True)
class Files:
    """`codes` numbers each record's file by its SHA-256. It is -1 for a row of a table, and empty if all are."""

    codes: np.ndarray

    @classmethod
    def of(cls, hashes: pa.Table, count: int) -> "Files":
        """Number the rows of `file_hashes`."""
        codes = np.full(count if len(hashes) else 0, -1, np.int32)
        codes[hashes["record"].to_numpy()] = hashes["sha256"].combine_chunks().dictionary_encode().indices.to_numpy()
        return cls(codes)

    def same(self, records: Numbers, others: Numbers) -> Flags:
        """Flag the pairs that do."""
        if not len(self.codes):
            return np.zeros(len(records), np.bool_)
        same: Flags = (self.codes[records] == self.codes[others]) & (self.codes[records] >= 0)
        return same
