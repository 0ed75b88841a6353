"""A vector for each text that the cheaper stages left."""

import pyarrow as pa

from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.runtime.memory import mapped_npy
from dedup_assets.semantic.vectors import Vectors, is_mark
from dedup_assets.stages.meaning import revision_of, write_vectors
from dedup_assets.store.files import fingerprint
from dedup_assets.store.records import SHARD_RECORDS
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema({"revision": pa.string(), "texts": pa.int64(), "dimensions": pa.int64()})


def build(step: StageContext) -> Facts:
    """Embed once for each model. The table has a row for each."""
    rows, unreadable = [], 0
    for group in step.sources.grouped(lambda rules: revision_of(step.plan, rules)):
        if revision := revision_of(step.plan, group.rules):
            records, path = group.of(numbers(step.db.run("lexical_leaders")["record"])), step.folder / _file(revision)
            vectors = write_vectors(step, group.rules, records, path, step.plan.output.vectors)
            for start in range(0, 0 if group.rules.semantic.column else len(records), SHARD_RECORDS):
                unreadable += int(is_mark(vectors[records[start : start + SHARD_RECORDS]]).sum())
            rows.append({"revision": revision, "texts": len(records), "dimensions": vectors.shape[1]})
    table = pa.Table.from_pylist(rows, _SCHEMA)
    step.db.save("embeddings", table)
    return {"embedded_texts": sum(table["texts"].to_pylist()), "unreadable_texts": unreadable}


def stored_vectors(step: StageContext, revision: str) -> Vectors:
    """Return a row for each record."""
    return mapped_npy(step.before["embeddings"].folder / _file(revision))


def _file(revision: str) -> str:
    return f"{fingerprint(revision)}.npy"
