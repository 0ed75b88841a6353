# /// script
# dependencies = ["daft", "rensa", "numpy", "pyarrow", "scipy"]
# ///
"""The usual recipe with other libraries: uv run peers.py daft|rensa FOLDER_OF_PARQUET OUT

Word 5-grams are signed in 14 bands of 8 rows, and one record of each connected component is written, unverified.
"""

import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csgraph, csr_array

BANDS, ROWS, WIDTH = 14, 8, 5
os.environ.update(DO_NOT_TRACK="true", SCARF_NO_ANALYTICS="true", DAFT_ANALYTICS_ENABLED="0")
os.environ.update(DAFT_PROGRESS_BAR="0", AWS_EC2_METADATA_DISABLED="true")


def one_of_each(signatures):
    """Tie each record to its neighbour in every band's sorted order, and return one row for each component."""
    count, ties = len(signatures), []
    factors = np.random.default_rng(1).integers(0, 2**64, ROWS, np.uint64)
    for band in np.split(signatures, BANDS, axis=1):
        keys = band @ factors
        order = keys.argsort()
        ties.append(np.stack([order[1:], order[:-1]])[:, np.diff(keys[order]) == 0])
    ties = np.hstack(ties)
    _, labels = csgraph.connected_components(csr_array((np.ones(ties.shape[1]), ties), (count, count)), False)
    return np.sort(np.unique(labels, return_index=True)[1])


def with_daft(files, out):
    import daft

    frame, functions = daft.read_parquet(list(map(str, files))), daft.functions
    plain = functions.normalize(frame["text"], lowercase=True, white_space=True, remove_punct=True, nfd_unicode=True)
    hashed = functions.minhash(plain, num_hashes=BANDS * ROWS, ngram_size=WIDTH, hash_function="xxhash")
    table = frame.select("id", hashed=hashed).to_arrow()
    rows = one_of_each(table["hashed"].combine_chunks().values.to_numpy().reshape(len(table), -1))
    chosen = daft.from_arrow(pa.table({"id": table["id"].take(rows)}))
    frame.join(chosen, "id", how="semi").write_parquet(str(out), compression="zstd")


def rensa_signatures(file):
    from rensa import RMinHash

    found = []
    for batch in pq.ParquetFile(file).iter_batches(256, columns=["text"]):
        records = (re.findall(r"\w+", text.casefold()) for text in batch[0].to_pylist())
        sets = [[" ".join(words[at : at + WIDTH]) for at in range(max(len(words) - WIDTH, 0) + 1)] for words in records]
        found.append(np.array(RMinHash.digests_from_token_sets(sets, BANDS * ROWS, 1), np.uint32))
    return np.vstack(found)


def with_rensa(files, out):
    with ProcessPoolExecutor() as pool:
        rows = one_of_each(np.vstack(list(pool.map(rensa_signatures, files))))
    pq.write_table(pq.read_table(files).take(rows), out, compression="zstd")


if __name__ == "__main__":
    {"daft": with_daft, "rensa": with_rensa}[sys.argv[1]](
        sorted(Path(sys.argv[2]).glob("*.parquet")), Path(sys.argv[3])
    )
