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

from dedup_assets.corpus import Inputs
from dedup_assets.engine.context import StageContext
from dedup_assets.engine.pipeline import stage
from dedup_assets.engine.plan import InputSet, Plan, for_evaluation
from dedup_assets.errors import DedupError
from dedup_assets.readers.columns import Wanted
from dedup_assets.readers.identities import identities
from dedup_assets.readers.ingest import ingest
from dedup_assets.settings import Columns
from dedup_assets.store.database import numbers
from dedup_assets.store.published import Published
from dedup_assets.store.records import ONLY_PART, read_table, write_parquet
from dedup_assets.store.stage_files import Facts

_SCHEMA = pa.schema(dict.fromkeys(["eval_set", "eval_id", "eval_snapshot", "text"], pa.large_string()))


def _reads(plan: Plan) -> object:
    files = {name: each.stated.files for name, each in plan.evaluation.items()}
    columns = {name: each.columns.model_dump() for name, each in plan.settings.eval.items()}
    options = for_evaluation(plan.settings.input).model_dump()
    return plan.snapshot, plan.settings.decontam.eval_splits, files, columns, options, plan.neighbours.held_out


@stage("snapshot_inputs", reads=_reads)
def build(context: StageContext) -> Facts:
    """Gather the items. `eval_snapshot` is null for those from files."""
    plan = context.plan
    inputs = context.read(Inputs)
    own = context.db.run("evaluation_items", eval_splits=inputs.eval_splits)
    texts = inputs.records.take_texts(numbers(own["record"]), context.workers)
    held_out = pa.table([own["eval_set"], own["id"], pa.repeat(plan.snapshot, len(own)), texts], schema=_SCHEMA)
    theirs = [_stored(plan.others[name], pc.field("eval_snapshot") == name) for name in plan.neighbours.held_out]
    items = pa.concat_tables([*_from_files(context), held_out, *theirs])
    write_parquet(context.folder / ONLY_PART, items, ["text"])
    context.db.save("evaluation_items", items.drop_columns("text"))
    digest = xxhash.xxh3_128()
    for batch in held_out.to_batches(1000):
        digest.update(repr(batch.to_pydict()).encode())
    return {
        "items": len(items),
        "sets": sorted(items["eval_set"].unique().to_pylist()),
        "held_out_digest": digest.hexdigest() if len(own) else None,
    }


def _from_files(context: StageContext) -> Iterator[pa.Table]:
    for name, input_set in sorted(context.plan.evaluation.items()):
        if input_set.files is not None:
            yield _read(context, name, input_set)
        elif context.plan.previous:
            yield _stored(context.plan.previous, (pc.field("eval_set") == name) & pc.field("eval_snapshot").is_null())


def _read(context: StageContext, name: str, input_set: InputSet) -> pa.Table:
    """Read a set by its own columns, or else by the input's, or else by the usual names."""
    own = context.settings.eval[name].columns if name in context.settings.eval else Columns()
    key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)
    columns = Columns(id=own.id, text=own.text, source="", split="")
    wanted = Wanted(columns, f"eval.{key}.columns", context.settings.columns)
    options = for_evaluation(context.settings.input)
    with tempfile.TemporaryDirectory(dir=context.folder) as folder:
        stored = ingest(input_set.files or [], wanted, options, Path(folder), context.workers)
        count = len(stored.records)
        texts = stored.records.take_texts(np.arange(count), context.workers)
        if not pc.any(pc.not_equal(pc.utf8_trim_whitespace(texts), "")).as_py():
            raise DedupError(f'The evaluation set "{name}" has no text, so it would clear every record.')
        ids = identities(stored, context.workers)[0].ids
    return pa.table([pa.repeat(name, count), ids, pa.nulls(count), texts], schema=_SCHEMA)


def _stored(result: Published, condition: pc.Expression) -> pa.Table:
    result.require_intact("evaluation/")
    return read_table(result.folder / "evaluation").filter(condition)
