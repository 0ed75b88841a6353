"""The keep rule best_ocr: how much of a text reads like the rest of the corpus."""

import numpy as np
import polars as pl

from dedup_assets.kernels.jit import Hashes, Scores
from dedup_assets.kernels.legibility import TABLE_BITS, count_runs, surprise
from dedup_assets.runtime.workers import Workers
from dedup_assets.store.records import Records, Shard
from dedup_assets.text.strings import strings_of

_RANDOM_BITS = 9  # a text scores by how much less than this each byte surprises


def legible_amounts(records: Records, workers: Workers) -> Scores:
    """Score each record. It is an amount, not a rate, so that a clean fragment does not beat the whole."""

    def counts_of(shard: Shard) -> tuple[Hashes, int]:
        own = np.zeros(1 << TABLE_BITS, np.uint32)
        texts = strings_of(records.texts(shard))
        count_runs(texts, own)
        return own, int(texts.offsets[-1] - texts.offsets[0])

    counts = np.zeros(1 << TABLE_BITS, np.uint32)
    total = 0
    for own, size in workers.map(counts_of, records.shards):
        counts += own
        total += size

    def scores_of(shard: Shard) -> Scores:
        texts = records.texts(shard)
        bits = np.empty(len(texts))
        surprise(strings_of(texts), counts, total, bits)
        letters = pl.Series(texts).str.replace_all(r"[^\p{L}\p{N}]+", "").str.len_chars()
        return np.asarray(letters.to_numpy() * (_RANDOM_BITS - bits))

    return np.concatenate(list(workers.map(scores_of, records.shards)))
