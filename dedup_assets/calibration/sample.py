"""`dedup sample`: pairs to label, from the whole range of similarity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.engine.execution import Observer
from dedup_assets.engine.plan import find_models
from dedup_assets.engine.reopened import reopened
from dedup_assets.errors import DedupError
from dedup_assets.kernels import nearest as kernels
from dedup_assets.kernels.jit import Bytes, Numbers, Scores
from dedup_assets.kernels.nearest import Grid
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.minhash import signatures
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.runtime.workers import Workers
from dedup_assets.semantic.vectors import Vectors, cosines, unit
from dedup_assets.settings import Settings
from dedup_assets.stages.meaning import own_text, write_vectors
from dedup_assets.stages.sources import test_of, view_of
from dedup_assets.store.published import Published
from dedup_assets.text.view import View

Stage = Literal["near", "semantic"]

_NEIGHBOUR_WEIGHTS = np.array([1, 0.15, 0.15])  # a record joins its nearest. The next two are the hard negatives.
_STRATA = 20
_SKETCH = 128  # bytes of MinHash for each of two kinds of shingle
_COMPARISONS, _FEWEST_ANCHORS, _MOST_ANCHORS = 2e9, 2000, 30_000
_ANCHORS_PER_TASK, _ROWS_PER_STEP = 256, 2048


@dataclass(frozen=True)
class Request:
    """`rules` say how similarity is measured. `between` narrows the range."""

    stage: Stage
    pairs: int
    rules: Settings
    source: str | None = None
    between: tuple[float, float] | None = None
    seed: int = 0


def sample(result: Published, request: Request, observer: Observer) -> dict[str, list[object]]:
    """Return the columns of the file, in random order, so that labelling the first rows is a fair sample too."""
    semantic, rules = request.stage == "semantic", request.rules
    result.require_intact("records/")
    with reopened(result, observer, find_models(rules) if semantic else {}) as run:
        run.build("containment_links" if semantic else "exact_groups")
        step, random = run.step(), np.random.default_rng(request.seed)
        observer.started("sample")
        records = _records(step, request)
        scopes = step.column("exact_groups", "scope")[records]
        if semantic:
            cache = (result.output or step.plan.output).vectors
            vectors = write_vectors(step, rules, records, step.folder / "sampled.npy", cache)
            own, other, closeness, weights = _neighbours(_by_cosine(vectors, records), scopes, random, step.workers)
            estimates = closeness
        else:
            sketches = _sketches(step, rules)[records]
            own, other, closeness, weights = _neighbours(_by_sketch(sketches), scopes, random, step.workers)
            estimates = (sketches[own, :_SKETCH] == sketches[other, :_SKETCH]).mean(axis=1)
        low, high = request.between or (-1, 2)
        rows = np.flatnonzero((low <= estimates) & (estimates <= high))
        if not len(rows):
            raise DedupError("There are no pairs to draw: no scope has two distinct texts in that range of similarity.")
        drawn, stands_for = stratified(closeness[rows], weights[rows], request.pairs, random)
        left, right = records[other[rows[drawn]]], records[own[rows[drawn]]]

        both, halves = np.concatenate([left, right]), np.arange(len(left))
        stored = step.records.take_texts(both, step.workers)
        texts, ids = stored.to_pylist(), step.ids.take(both).to_pylist()
        if semantic:
            texts = [own_text(step, record, text) for record, text in zip(both, texts, strict=True)]
            scores = cosines(vectors[left], vectors[right])
        else:
            chosen = Collection.of_texts(stored, view_of(rules), step.folder, step.workers)
            test = test_of(rules)._replace(threshold=0.0)
            scores = np.nan_to_num(score_pairs(chosen, halves, chosen, halves + len(left), test, step.workers)).clip(0)
        return {
            "left_id": ids[: len(left)],
            "right_id": ids[len(left) :],
            "left": texts[: len(left)],
            "right": texts[len(left) :],
            "similarity": scores.round(4).tolist(),
            "duplicate": [""] * len(left),
            "weight": np.rint(100 * stands_for).astype(np.int64).tolist(),  # whole, so that no locale misreads it
            "source": [step.sources.names[code] or "" for code in step.sources.codes[right]],
        }


def stratified(closeness: Scores, weights: Scores, count: int, random: np.random.Generator) -> tuple[Numbers, Scores]:
    """Draw as many from each stratum of closeness as it can give. Return the rows, and what each stands for."""
    strata = (closeness.clip(0, 0.999) * _STRATA).astype(np.int64)
    shares = weights / np.bincount(strata, weights)[strata]
    chances, count = np.zeros(len(shares)), min(count, len(shares))
    while (short := count - chances.sum()) > 1e-6:
        chances = np.minimum(chances + short * shares / shares[chances < 1].sum(), 1)
    rows = random.permutation((random.random(len(chances)) / chances).argsort()[:count])
    return rows, weights[rows] / chances[rows]


def _records(step: StageContext, request: Request) -> Numbers:
    """Return the texts that the stage would compare, by scope and then by rank."""
    records = numbers(step.db.run("lexical_leaders")["record"]) if request.stage == "semantic" else step.distinct
    if request.source is not None:
        if request.source not in step.sources.names:
            names = ", ".join(filter(None, step.sources.names[:20])) or "none"
            raise DedupError(f'There is no source "{request.source}". There are: {names}')
        records = records[step.sources.codes[records] == step.sources.names.index(request.source)]
    return records[step.column("exact_groups", "scope")[records].argsort(kind="stable")]


def _sketches(step: StageContext, rules: Settings) -> Bytes:
    """Half is of the rules' shingles. Half is of short runs of characters, which find copies that those miss."""
    kinds = (view_of(rules), rules.near.scheme.width), (View(unit="char"), 4)

    def sketch(number: int) -> Bytes:
        texts, halves = step.records.texts(step.records.shards[number]), []
        for view, width in kinds:
            collection = Collection.of_texts(texts, view, step.folder, Workers())
            half = signatures(collection, np.arange(len(texts)), width, _SKETCH)[:, :_SKETCH].astype(np.uint8)
            for row in np.flatnonzero(collection.sizes < width):  # with no shingle, it must agree with no other
                half[row] = np.resize(collection.digests[row], _SKETCH)
            halves.append(half)
        return np.hstack(halves)

    return np.concatenate(list(step.workers.map(sketch, range(len(step.records.shards)))))


def _by_sketch(sketches: Bytes) -> Callable[[Numbers, slice], Grid]:
    def compare(anchors: Numbers, rows: slice) -> Grid:
        grid = np.empty((len(anchors), len(sketches[rows])), np.float32)
        kernels.agreements(sketches[anchors], sketches[rows], grid)
        return grid

    return compare


def _by_cosine(vectors: Vectors, records: Numbers) -> Callable[[Numbers, slice], Grid]:
    return lambda anchors, rows: np.asarray(
        unit(vectors[records[anchors]]) @ unit(vectors[records[rows]]).T, np.float32
    )


def _neighbours(
    compare: Callable[[Numbers, slice], Grid], scopes: Numbers, random: np.random.Generator, workers: Workers
) -> tuple[Numbers, Numbers, Scores, Scores]:
    """Give some random rows their nearest earlier ones in their scope. Return rows, partners, closeness and weights."""
    count = int(np.clip(_COMPARISONS / max(len(scopes), 1), _FEWEST_ANCHORS, _MOST_ANCHORS))
    anchors = np.sort(random.choice(len(scopes), min(count, len(scopes)), replace=False))
    starts, shape = scopes.searchsorted(scopes[anchors]), (len(anchors), len(_NEIGHBOUR_WEIGHTS))
    best, partners = np.full(shape, -1, np.float32), np.full(shape, -1)

    def search(place: int) -> None:
        own = slice(place, place + _ANCHORS_PER_TASK)
        for first in range(starts[place], anchors[own][-1], _ROWS_PER_STEP):
            grid = compare(anchors[own], slice(first, first + _ROWS_PER_STEP))
            kernels.keep_best(grid, first, starts[own], anchors[own], best[own], partners[own])

    workers.run(search, range(0, len(anchors), _ANCHORS_PER_TASK))
    rows, places = np.nonzero(partners >= 0)
    return anchors[rows], partners[rows, places], best[rows, places].astype(np.float64), _NEIGHBOUR_WEIGHTS[places]
