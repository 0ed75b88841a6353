"""What training text must not copy: evaluation sets, and the evaluation records of this and every other snapshot."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.engine.plan import InputSet, for_evaluation
from dedup_assets.errors import DedupError
from dedup_assets.readers.columns import Wanted
from dedup_assets.readers.identities import identities
from dedup_assets.readers.ingest import ingest
from dedup_assets.settings import Columns
from dedup_assets.store.published import Published
from dedup_assets.store.records import ONLY_PART, read_table, write_parquet
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema(dict.fromkeys(["eval_set", "eval_id", "eval_snapshot", "text"], pa.large_string()))


def build(step: StageContext) -> Facts:
    """Gather the items. `eval_snapshot` is null for those from files."""
    plan = step.plan
    own = step.db.run("evaluation_items", eval_splits=step.eval_splits)
    texts = step.records.take_texts(numbers(own["record"]), step.workers)
    held_out = pa.table([own["eval_set"], own["id"], pa.repeat(plan.snapshot, len(own)), texts], schema=_SCHEMA)
    theirs = [_stored(plan.others[name], pc.field("eval_snapshot") == name) for name in plan.neighbours.held_out]
    items = pa.concat_tables([*_from_files(step), held_out, *theirs])
    write_parquet(step.folder / ONLY_PART, items, ["text"])
    step.db.save("evaluation_items", items.drop_columns("text"))
    digest = xxhash.xxh3_128()
    for batch in held_out.to_batches(1000):
        digest.update(repr(batch.to_pydict()).encode())
    return {
        "items": len(items),
        "sets": sorted(items["eval_set"].unique().to_pylist()),
        "held_out_digest": digest.hexdigest() if len(own) else None,
    }


def _from_files(step: StageContext) -> Iterator[pa.Table]:
    for name, delivery in sorted(step.plan.evaluation.items()):
        if delivery.files is not None:
            yield _read(step, name, delivery)
        elif step.plan.previous:
            yield _stored(step.plan.previous, (pc.field("eval_set") == name) & pc.field("eval_snapshot").is_null())


def _read(step: StageContext, name: str, delivery: InputSet) -> pa.Table:
    """Read a set by its own columns, or else by the input's, or else by the usual names."""
    own = step.settings.eval[name].columns if name in step.settings.eval else Columns()
    key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)
    wanted = Wanted(
        Columns(id=own.id, text=own.text, source="", split=""), f"eval.{key}.columns", step.settings.columns
    )
    with tempfile.TemporaryDirectory(dir=step.folder) as folder:
        stored = ingest(delivery.files or [], wanted, for_evaluation(step.settings.input), Path(folder), step.workers)
        count = len(stored.records)
        texts = stored.records.take_texts(np.arange(count), step.workers)
        if not pc.any(pc.not_equal(pc.utf8_trim_whitespace(texts), "")).as_py():
            raise DedupError(f'The evaluation set "{name}" has no text, so it would clear every record.')
        ids = identities(stored, step.workers)[0].ids
    return pa.table([pa.repeat(name, count), ids, pa.nulls(count), texts], schema=_SCHEMA)


def _stored(result: Published, condition: pc.Expression) -> pa.Table:
    result.require_intact("evaluation/")
    return read_table(result.folder / "evaluation").filter(condition)
