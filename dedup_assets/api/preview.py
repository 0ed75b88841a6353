"""`dedup preview`: what each profile would remove from a sample, the riskiest removals first."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from dedup_assets.corpus import Inputs
from dedup_assets.engine.execution import Execution
from dedup_assets.engine.pipeline import INPUTS, REPORT
from dedup_assets.engine.plan import InputSet, make_plan
from dedup_assets.errors import DedupError
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.minhash import signatures
from dedup_assets.readers.columns import conformed
from dedup_assets.review.word_diff import Risk
from dedup_assets.runtime.workers import Workers
from dedup_assets.settings import Settings
from dedup_assets.settings.model import Location
from dedup_assets.stages import PIPELINE
from dedup_assets.store.output import Output
from dedup_assets.store.records import FILE, FILE_HASH, Records, Shard, filtered, read_table
from dedup_assets.text.view import View

_MOST_ALIKE = 50  # sampled from the records that share one lowest shingle
_WORDS_SHOWN = 12


@dataclass(frozen=True)
class Removal:
    """A removed record, and how it differs from the one that would stay."""

    id: str
    canonical_id: str
    removed_by: str
    similarity: float
    differs_in: list[str]
    own_words: int
    own_text: str


@dataclass(frozen=True)
class Outcome:
    """What one profile does to the sample, or why it cannot be applied."""

    profile: str
    records: int
    sampled: int
    removals: list[Removal]
    error: str | None = None


def preview(inputs: Sequence[Location], profiles: Mapping[str, Settings], size: int) -> Iterator[Outcome]:
    """Try each profile on one sample of about `size` records. Nothing is published."""
    with tempfile.TemporaryDirectory(prefix="dedup-preview-") as scratch:
        output = Output(Path(scratch))
        with Execution.open(PIPELINE, make_plan(output, "whole", next(iter(profiles.values())), inputs)) as execution:
            context = execution.build(INPUTS)
            records = context.read(Inputs).records
            chosen = _sample(records, size, context.workers)
            ids = context.read(Inputs).ids.take(chosen).to_pylist()
            texts = records.take_texts(chosen, context.workers).to_pylist()
            sample = InputSet.of_table("sample", _rows(records, chosen))
        for name, settings in profiles.items():
            try:
                with Execution.open(PIPELINE, make_plan(output, "sample", settings, sample)) as execution:
                    decisions = pl.DataFrame(read_table(execution.build(REPORT).ancestors[REPORT].folder / "decisions"))
                yield Outcome(name, len(records), len(chosen), _removals(decisions, ids, texts))
            except DedupError as error:
                yield Outcome(name, len(records), len(chosen), [], str(error))


def describe(outcomes: Iterable[Outcome], shown: int) -> Iterator[str]:
    """Say it in lines of text, with the riskiest removals of each profile."""
    for place, outcome in enumerate(outcomes):
        if not place:
            drawn = (
                " A sample parts some copies, so a whole run removes more." if outcome.sampled < outcome.records else ""
            )
            yield f"Tried on {outcome.sampled:,} of {outcome.records:,} records.{drawn}"
        if outcome.error:
            yield f"\n{outcome.profile}: cannot be applied. {outcome.error}"
            continue
        removals = outcome.removals
        kinds = ", ".join(
            f"{count:,} {kind}" for kind, count in Counter(each.removed_by for each in removals).most_common()
        )
        risky = sum(bool(each.differs_in) for each in removals)
        details = f" ({kinds}); {risky:,} differ in numbers or negations" if kinds else ""
        yield f"\n{outcome.profile}: removes {len(removals):,}, or {len(removals) / outcome.sampled:.1%}{details}"
        for each in removals[:shown]:
            differs = f", differs in {' and '.join(each.differs_in)}" if each.differs_in else ""
            yield f"  {each.id!r} for {each.canonical_id!r}: {each.removed_by}, {each.similarity:.2f}{differs}"
            if each.own_words:
                yield f"    words of its own ({each.own_words:,}): {each.own_text[:100]}"


def _sample(records: Records, size: int, workers: Workers) -> Numbers:
    """A random sample would part nearly every copy from its twin.

    This one draws by MinHash, so copies come together.
    """
    if len(records) <= size:
        return np.arange(len(records))

    def lots(shard: Shard) -> np.ndarray:
        collection = Collection.of_texts(_texts(records, shard), View(), None, Workers())
        lowest = signatures(collection, np.arange(shard.count), 5, 1)[:, 0]
        return np.where(collection.sizes >= 5, lowest, collection.digests[:, :4].copy().view(np.uint32)[:, 0])

    # An odd factor mixes the lots, whose low values would favour long records.
    frame = pl.DataFrame(
        {"lot": np.concatenate(list(workers.map(lots, records.shards))) * np.uint32(0x9E3779B1)}
    ).with_row_index("record")
    drawn = frame.sort("lot", "record").filter(pl.int_range(pl.len()).over("lot") < _MOST_ALIKE).head(size)
    return np.sort(drawn["record"].to_numpy().astype(np.int64))


def _rows(records: Records, chosen: Numbers) -> pa.Table:
    wanted = np.zeros(len(records), np.bool_)
    wanted[chosen] = True
    masks = zip(records.shards, np.split(wanted, records.firsts[1:-1]), strict=True)

    def read(shard: Shard) -> pa.Table:
        table = records.read(shard)
        place = table.schema.get_field_index("text")
        return table.set_column(place, "text", _texts(records, shard)) if shard.documents else table

    return pa.concat_tables(
        conformed(filtered(read(shard), mask), records.schema) for shard, mask in masks if mask.any()
    )


def _texts(records: Records, shard: Shard) -> pa.Array:
    """A file without text matches by its checksum. The sample is a plain table, so there that is its text."""
    texts = records.texts(shard)
    if not shard.documents:
        return texts
    own = pl.DataFrame(records.read(shard, ["id", FILE, FILE_HASH])).with_columns(text=pl.Series(texts))
    part = pl.col(FILE_HASH) + pl.col("id").str.strip_prefix(pl.col(FILE))
    return own.select(pl.when(pl.col("text") == "").then(part).otherwise("text")).to_series().rechunk().to_arrow()


def _removals(decisions: pl.DataFrame, ids: list[str], texts: list[str]) -> list[Removal]:
    row_of, found = {name: row for row, name in enumerate(decisions["id"])}, []
    for each in decisions.filter(~pl.col("kept"), pl.col("canonical_id").is_not_null()).iter_rows(named=True):
        own, other = row_of[each["id"]], row_of[each["canonical_id"]]
        risk = Risk.of(texts[own], texts[other], each["relationship"] == "contained")
        differs_in, lost = risk.differs_in, risk.own_words
        found.append(
            Removal(
                ids[own],
                ids[other],
                each["removed_by"],
                each["similarity"],
                differs_in,
                len(lost),
                " ".join(lost[:_WORDS_SHOWN]),
            )
        )
    return sorted(
        found, key=lambda removal: (-len(removal.differs_in), -removal.own_words, removal.similarity, removal.id)
    )
