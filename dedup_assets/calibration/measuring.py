"""Labelled pairs, measured by the same code that a run judges pairs with."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dedup_assets.calibration.fitting import Measured
from dedup_assets.calibration.pairs_file import LabelledPair
from dedup_assets.errors import DedupError
from dedup_assets.kernels.jit import Numbers, Scores
from dedup_assets.kernels.overlap import WIDE, Test
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.pairs import measure, score_pairs
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.measures import MEASURES, contradict
from dedup_assets.rules.second_tests import SecondTests
from dedup_assets.runtime.workers import Workers
from dedup_assets.semantic.models import Model
from dedup_assets.semantic.vectors import CachedModel, least_cosine
from dedup_assets.settings import Rules
from dedup_assets.stages.sources import view_of
from dedup_assets.store.texts import PART_BREAK

SHINGLES = [*(f"word_{width}gram" for width in (5, 3, 2, 1)), *(f"char_{width}gram" for width in (10, 7, 5, 4, 3))]


def measure_lexically(pairs: Sequence[LabelledPair], rules: Rules, workers: Workers) -> Measured:
    """Score the pairs under every kind of shingle. Exact copies are left out, since no setting parts them."""
    readings, count = _readings(pairs, rules), len(pairs)
    texts = pa.array([each.text for pair in readings for each in pair], pa.large_string())
    lefts, rights = np.arange(count) * 2, np.arange(count) * 2 + 1
    collections, similarities, chance, allowed = {}, {}, {}, np.ones(count, np.bool_)
    for shingle in SHINGLES:
        own = rules.model_copy(update={"near": rules.near.model_copy(update={"shingle": shingle})})
        view, width = view_of(own), own.near.scheme.width
        if view not in collections:
            collections[view] = Collection.of_texts(texts, view, None, workers)
        collection = collections[view]
        similarities[shingle] = _jaccard(collection, lefts, rights, width, workers)
        chance[shingle] = _jaccard(collection, lefts, np.roll(rights, count // 2), width, workers)
    unfitted = rules.model_copy(update={"near": rules.near.model_copy(update={"confirmation": None})})
    for row, (left, right) in enumerate(readings):
        tests = SecondTests(unfitted, PART_BREAK in left.text)
        allowed[row] = not tests.any or tests.passes(right, left) or tests.passes(left, right)
    tokens = np.minimum(collection.tokens[lefts], collection.tokens[rights])
    measured = Measured(*_labels(pairs), allowed, tokens, similarities, chance, _measures(readings))
    return measured.where((collection.digests[lefts] != collection.digests[rights]).any(axis=1))


def measure_semantically(
    pairs: Sequence[LabelledPair], rules: Rules, model: Model | None, workers: Workers
) -> Measured:
    """Embed the texts. Without a model, the vectors were a column's, and their cosines come from the file."""
    readings, tests = _readings(pairs, rules), SecondTests(rules, False).for_paraphrases()
    if model:
        parts = [each.text.split(PART_BREAK) for pair in readings for each in pair]
        flat = [part for each in parts for part in each]
        chunks = iter(CachedModel(model).embed(flat, [0] * len(flat), workers))
        vectors = [[next(chunks) for _ in each] for each in parts]
        cosine = np.array(list(map(least_cosine, vectors[::2], vectors[1::2])))
    elif any(pair.similarity is None for pair in pairs):
        raise DedupError(
            'With semantic.column, every pair needs its cosine under "similarity", as dedup sample writes.'
        )
    else:
        cosine = np.array([pair.similarity for pair in pairs])
    allowed = np.array(
        [
            not contradict(left.wording, right.wording) and (tests.passes(right, left) or tests.passes(left, right))
            for left, right in readings
        ]
    )
    kinds, tokens = {"cosine": cosine}, np.zeros(len(pairs), np.int64)
    return Measured(*_labels(pairs), allowed, tokens, kinds, kinds, kinds | _measures(readings))


def _labels(pairs: Sequence[LabelledPair]) -> tuple[np.ndarray, Scores]:
    return np.array([pair.duplicate for pair in pairs]), np.array([pair.weight for pair in pairs], np.float64)


def _readings(pairs: Sequence[LabelledPair], rules: Rules) -> list[tuple[ComparedText, ComparedText]]:
    """A spreadsheet may have changed the line ends, which part a record's columns."""

    def read(text: str) -> ComparedText:
        return ComparedText(text.replace("\r\n", "\n"), rules.normalize.case == "fold")

    return [(read(pair.left), read(pair.right)) for pair in pairs]


def _measures(readings: Sequence[tuple[ComparedText, ComparedText]]) -> dict[str, Scores]:
    return {
        name: np.array([one(left.wording, right.wording) for left, right in readings], np.float64)
        for name, one in MEASURES.items()
    }


def _jaccard(collection: Collection, lefts: Numbers, rights: Numbers, width: int, workers: Workers) -> Scores:
    """Return the highest threshold that each pair passes. Repetitive texts must pass on wide shingles too."""
    usual, wide = (
        np.nan_to_num(score_pairs(collection, lefts, collection, rights, Test(each, 0.0), workers)).clip(0)
        for each in (width, WIDE * width)
    )
    sizes = measure(collection, np.arange(len(collection)), width)
    repetitive = 4 * sizes[:, 1] < sizes[:, 0]
    return np.where(repetitive[lefts] | repetitive[rights], np.minimum(usual, wide), usual)
