"""What a record means, as vectors, and the test of two records by their meaning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.plan import Plan
from dedup_assets.errors import DedupError
from dedup_assets.kernels.jit import Numbers
from dedup_assets.kernels.overlap import FAILED
from dedup_assets.readers.columns import columns_named
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.measures import contradict, margin
from dedup_assets.runtime.memory import mapped_npy
from dedup_assets.runtime.workers import batches
from dedup_assets.semantic.vectors import STORED, CachedModel, Vectors, least_cosine, owner_of, pooled, unit
from dedup_assets.settings import Rules
from dedup_assets.settings.rules import Calibration
from dedup_assets.stages.sources import within_gap
from dedup_assets.store.records import Shard
from dedup_assets.store.texts import PART_BREAK

FLAGGED_FROM = 0.8
_BATCH_CHARACTERS = 1 << 21
_REMEMBERED = 256


def revision_of(plan: Plan, rules: Rules) -> str | None:
    """Identify the vectors that some rules compare, if they compare any."""
    semantic = rules.semantic
    if semantic.action == "off":
        return None
    model = plan.models.get((semantic.model, semantic.prefix))
    return semantic.column_revision or (model.revision if model else None)


def calibration_of(rules: Rules, revision: str | None) -> Calibration | None:
    """Return the rules' calibration, if it is for these very vectors."""
    calibration = rules.semantic.calibration
    return calibration if calibration and calibration.revision == revision else None


def threshold_of(rules: Rules, revision: str | None) -> float:
    """Return the least cosine. It is never under what a calibration has evidence for."""
    calibration, asked = calibration_of(rules, revision), rules.semantic.threshold
    return max(asked or 0, calibration.threshold) if calibration else asked or FLAGGED_FROM


def cached_model(step: StageContext, rules: Rules, folder: Path) -> CachedModel:
    """Return the rules' model, which is loaded at most once in a run."""
    model = step.plan.models[rules.semantic.model, rules.semantic.prefix]
    return step.once(model, lambda: CachedModel(model, folder))


def own_text(step: StageContext, record: int, text: str) -> str:
    """Take a text's boilerplate out. A column or message that has nothing else stays whole."""

    def find_cuts() -> Numbers:
        marks = step.marks(FIXED_VIEW)
        return np.asfortranarray(np.column_stack([marks[:, 0], step.characters_of(FIXED_VIEW, marks)]))

    cuts = step.once("boilerplate characters", find_cuts)
    spans, parts, first = cuts[slice(*cuts[:, 0].searchsorted([record, record + 1])), 1:], [], 0
    for part in text.split(PART_BREAK) if len(spans) else []:
        edges = [0, *(spans - first).clip(0, len(part)).ravel().tolist(), len(part)]
        pieces = (part[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
        parts.append("\n".join(piece for piece in pieces if any(map(str.isalnum, piece))) or part)
        first += len(part) + len(PART_BREAK)
    return PART_BREAK.join(parts) or text


def write_vectors(step: StageContext, rules: Rules, records: Numbers, path: Path, cache: Path) -> Vectors:
    """Store a row for every record, and fill those of `records`. A column of vectors fills them all."""
    stored, count = None, len(step.records)

    def put(rows: Numbers, vectors: Vectors) -> None:
        nonlocal stored
        if stored is None:
            stored = np.lib.format.open_memmap(path, "w+", STORED, (count, vectors.shape[1]))
        if vectors.shape[1] != stored.shape[1]:
            raise DedupError(f"The vectors in semantic.column differ in length: {stored.shape[1]}, {vectors.shape[1]}")
        stored[rows] = vectors

    if name := rules.semantic.column:
        if not (found := columns_named(step.records.schema.names, name)):
            names = ", ".join(step.records.schema.names)
            raise DedupError(f'semantic.column needs a column "{name}", and the input has only: {names}')
        for first, shard in zip(step.records.firsts, step.records.shards, strict=False):
            rows, vectors = _given_vectors(step.records.read(shard, found[:1]), shard, name)
            if len(rows):
                put(first + rows, vectors)
        if stored is None:
            raise DedupError(f'The column "{name}" has no vectors.')
    else:
        model, read, records = cached_model(step, rules, cache), step.reader(rules), np.sort(records)
        for batch in batches(step.column("normalized_text", "characters")[records] + 256, _BATCH_CHARACTERS):
            parts = embed_parts(step, model, records[batch], [read(record).text for record in records[batch]])
            put(records[batch], pooled([pooled(each) for each in parts]))
    if stored is None:
        put(records, np.empty((0, 1)))
    return mapped_npy(path)


def embed_parts(step: StageContext, model: CachedModel, records: Numbers, texts: Sequence[str]) -> list[list[Vectors]]:
    """Return for each record the chunks of each of its columns or messages."""
    parts = [own_text(step, record, text).split(PART_BREAK) for record, text in zip(records, texts, strict=True)]
    owners = np.repeat(list(map(owner_of, texts)), list(map(len, parts))).tolist()
    chunks = iter(model.embed([part for each in parts for part in each], owners, step.workers))
    return [[next(chunks) for _ in each] for each in parts]


def _given_vectors(table: pa.Table, shard: Shard, name: str) -> tuple[Numbers, Vectors]:
    """Return the rows that have a vector, and those vectors."""
    if not table.num_columns or table[0].null_count == len(table):
        return np.empty(0, np.int64), np.empty((0, 0))
    try:
        column = table[0].cast(pa.large_list(pa.float64()))
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        rows, values = np.flatnonzero(lengths), pc.list_flatten(column).to_numpy()
    except pa.ArrowException:
        raise DedupError(
            f'The column "{name}" of {shard.origin} holds {table[0].type}, not lists of numbers.'
        ) from None
    if len(widths := np.unique(lengths[rows])) > 1:
        raise DedupError(f'The vectors in "{name}" of {shard.origin} differ in length: {widths[0]}, {widths[-1]}')
    if not np.isfinite(values).all():
        raise DedupError(f'A vector in "{name}" of {shard.origin} has a value that is missing, NaN or infinite.')
    return rows, unit(values.reshape(len(rows), lengths.max()))


@dataclass(frozen=True)
class Paraphrasing:
    """The semantic test under one set of rules. `parts_of` gives a record's vectors."""

    step: StageContext
    rules: Rules
    revision: str | None
    parts_of: Callable[[int], Sequence[Vectors]]

    def score(self, record: int, other: int) -> float:
        """Return the cosine of two records that say the same, or FAILED."""
        cosine = least_cosine(self.parts_of(record), self.parts_of(other))
        if cosine < threshold_of(self.rules, self.revision):
            return FAILED
        one, two, calibration = self._own(record), self._own(other), calibration_of(self.rules, self.revision)
        if contradict(one.wording, two.wording) or self._other_template(record, other):
            return FAILED
        return (
            FAILED if calibration and margin(calibration.confirmation, one.wording, two.wording, cosine) < 0 else cosine
        )

    def may_remove(self, record: int, kept: int) -> bool:
        """Apply everything but the score: the calibration's reach, protection, the time gap and the second tests."""
        step, gap = self.step, self.rules.scope.max_time_gap
        tests = step.second_tests(self.rules).for_paraphrases()
        calibration = calibration_of(self.rules, self.revision)
        return bool(
            self.rules.semantic.action == "remove"
            and calibration
            and len(self._own(record).text) <= calibration.max_characters
            and not step.flags("is_protected")[record]
            and (gap is None or within_gap(step.days[[record]], step.days[[kept], 0], gap)[0])
            and (not tests.any or tests.passes(self._read(record), self._read(kept)))
        )

    def _other_template(self, record: int, other: int) -> bool:
        """A record that is mostly boilerplate, such as a form, is a copy only of one that has most of its words."""
        whole = self._read(record)
        if 2 * len(self._own(record).text) >= len(whole.text):
            return False
        return 2 * len(whole.wording.words & self._read(other).wording.words) < len(whole.wording.words)

    @cached_property
    def _read(self) -> Callable[[int], ComparedText]:
        return self.step.reader(self.rules)

    @cached_property
    def _own(self) -> Callable[[int], ComparedText]:
        def read(record: int) -> ComparedText:
            whole = self._read(record)
            return ComparedText(own_text(self.step, record, whole.text), whole.fold_case)

        return lru_cache(_REMEMBERED)(read)
