"""Embedding against sentence-transformers, and the partitioned search against an exact one.

python -m dedup_assets_tests.benchmarks.semantic speed CORPUS PYTHON_WITH_SENTENCE_TRANSFORMERS [MODEL]
python -m dedup_assets_tests.benchmarks.semantic search CORPUS CACHE_FOLDER
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from dedup_assets.semantic.embedder import Embedder
from dedup_assets.semantic.models import find_model
from dedup_assets.semantic.neighbours import earlier_neighbours
from dedup_assets.semantic.vectors import CachedModel, pooled, unit
from dedup_assets.settings import Semantic, Settings
from dedup_assets.settings.rules import DEFAULT_MODEL

WORKERS = Settings().resources.workers()
PEER = """
import json, sys, time, numpy
from sentence_transformers import SentenceTransformer
folder, name, prefix = sys.argv[1:]
texts, model, best = json.load(open(folder + "/texts.json")), SentenceTransformer(name, device="cpu"), 1e9
model.encode(texts[:32])
for batch_size in (8, 32, 128):
    started = time.perf_counter()
    vectors = model.encode(texts, batch_size=batch_size, normalize_embeddings=True, prompt=prefix)
    best = min(best, time.perf_counter() - started)
numpy.save(folder + "/vectors.npy", vectors)
print(best)
"""


def pieces(corpus, separator, shortest, longest):
    texts = pl.scan_parquet(corpus).select(pl.col("text").str.split(separator).explode()).unique()
    texts = texts.filter(pl.col("text").str.count_matches(r"\p{L}{2,}").is_between(shortest, longest))
    return texts.sort(pl.col("text").hash(0)).collect()["text"].to_list()


def speed(corpus, python, name=DEFAULT_MODEL):
    embedder = Embedder(find_model(Semantic(model=name)))
    for kind, texts, count in (
        ("sentences", pieces(corpus, ". ", 8, 25), 2000),
        ("paragraphs", pieces(corpus, "\n\n", 60, 160), 500),
    ):
        # The peer drops what lies past the model's length, so only texts that fit are the same work.
        lengths = embedder._tokenizer.encode_batch(texts[: 20 * count], padding=None, truncation=None)
        fitting = [(text, len(ids)) for text, ids in zip(texts, lengths, strict=False) if len(ids) <= embedder._room]
        texts, lengths = zip(*fitting[:count], strict=True)
        started = time.perf_counter()
        own = pooled(embedder.embed(texts, WORKERS))
        seconds = time.perf_counter() - started
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "texts.json").write_text(json.dumps(texts))
            command = [python, "-c", PEER, folder, name, embedder.model.prefix]
            peer = float(subprocess.run(command, capture_output=True, check=True).stdout)
            theirs = np.load(Path(folder, "vectors.npy"))
        print(
            f"{kind} of {np.mean(lengths):.0f} tokens: {len(texts) / seconds:.0f}/s against {len(texts) / peer:.0f}/s, "
            f"{peer / seconds:.1f} times. Least cosine with its vector {(own * theirs).sum(axis=1).min():.4f}, "
            f"largest change of a pair's cosine {np.abs(own @ own.T - theirs @ theirs.T).max():.4f}"
        )


def search(corpus, cache):
    texts, model = pieces(corpus, "\n", 6, 14)[:200_000], CachedModel(find_model(Semantic()), Path(cache))
    steps = range(0, len(texts), 10_000)
    vectors = np.concatenate([pooled(model.embed(texts[at : at + 10_000], [0] * 10_000, WORKERS)) for at in steps])
    count, started, whole, exact = len(vectors), time.perf_counter(), unit(vectors), []
    for start in range(0, count, 1000):
        products = whole[start : start + 1000] @ whole[: start + 1000].T
        rows, partners = np.nonzero(products >= 0.75)
        exact.append(
            np.column_stack([(rows + start) * count + partners, products[rows, partners]])[partners < rows + start]
        )
    exact = np.concatenate(exact)
    print(f"{count:,} vectors. The exact search: {time.perf_counter() - started:.0f} s")
    for threshold in (0.75, 0.85, 0.95):
        true, started = exact[exact[:, 1] >= threshold, 0].astype(np.int64), time.perf_counter()
        most = min(int(np.bincount(true // count).max()), 1024)
        everyone = np.arange(count), np.zeros(count, np.int64), np.ones(count, np.bool_)
        found = [
            each.rows * count + each.partners
            for each in earlier_neighbours(vectors, *everyone, threshold, most, WORKERS)
        ]
        seconds, share = time.perf_counter() - started, np.isin(true, np.concatenate(found)).mean()
        print(f"from {threshold}: {share:.2%} of {len(true):,} pairs, in {seconds:.0f} s")


if __name__ == "__main__":
    {"speed": speed, "search": search}[sys.argv[1]](*sys.argv[2:])
