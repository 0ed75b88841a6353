"""The output: survivors, less every cluster in which some text leaks an evaluation item.

Here the layers' findings meet the judges' verdicts.
"""

from collections import Counter

import numpy as np
import pyarrow as pa
import xxhash

from dedup_assets.corpus.stored_index import FIXED_VIEW
from dedup_assets.engine.context import StageContext, as_rows, numbers, table_of
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.passages import united
from dedup_assets.stages.leak_copies import COPY, find_copies
from dedup_assets.stages.leak_overlaps import fields_of, items_of
from dedup_assets.store.stage_files import Facts
from dedup_assets.store.verdicts import pair_halves

MARGIN = 200  # characters that are cut on each side of a hit

_VERDICT = pa.schema({"item_key": pa.uint64(), "text_key": pa.uint64(), "verdict": pa.string(), "judge": pa.string()})
_ANSWER = pa.schema({"record": pa.uint32(), "field": pa.uint32(), "verdict": pa.string(), "judge": pa.string()})
_OWNER = pa.schema({"field": pa.uint32(), "item": pa.uint32(), "searchable": pa.bool_()})
_CUT = pa.schema(dict.fromkeys(["record", "start_character", "end_character"], pa.uint32()))
_LONGEST_EVIDENCE = 1000


def build(step: StageContext) -> Facts:
    """Decide each pair of a training text and an item, and then each record."""
    decontam, db, items = step.settings.decontam, step.db, items_of(step)
    if decontam.action == "off":
        items = items[:0]
    db.register("copies_of_items", find_copies(step, step.distinct) if len(items) else COPY.empty_table())
    _lend_items(step, items)
    verdicts = [(*pair_halves(pair), *said) for pair, said in step.plan.verdicts.items()]
    db.register("verdicts", table_of(verdicts, _VERDICT))
    suspects = numbers(db.run("leaks/found")["record"])
    db.register("text_keys", {"record": suspects, "text_key": step.collection(FIXED_VIEW).short_digests(suspects)})
    judged = _ask_model(step)

    cutting = decontam.action == "cut" and step.records.editable
    db.run("leaks/findings", meaning_removes=decontam.semantic == "remove")
    cuts = _cuts(step) if cutting else np.empty((0, 3), np.int64)
    db.save("leak_cuts", pa.table(list(cuts.T), schema=_CUT))
    _save_quotes(step, db.run("leaks/listed", cutting=cutting))
    db.run("leaks/evaluation_results")
    return db.row("decontaminated_set", removing=decontam.action in ("remove", "cut")) | judged


def _lend_items(step: StageContext, items: pa.Table) -> None:
    keys = np.array([xxhash.xxh3_64_intdigest(text.encode()) for text in items["text"].to_pylist()], np.uint64)
    columns = {name: items[name] for name in ("eval_set", "eval_id", "eval_snapshot")}
    step.db.register("items", {"item": np.arange(len(items)), "item_key": keys, **columns})
    step.db.register("owners", fields_of(step).owners.to_arrow() if len(items) else _OWNER.empty_table())


def _save_quotes(step: StageContext, runs: pa.Table) -> None:
    """Store each piece of evidence once. Those that have a `passage` come last."""
    lexical, quotes = runs[: runs["passage"].null_count], runs["passage"].drop_null().cast(pa.large_string()).chunks
    if len(lexical):
        texts = fields_of(step).excerpts(as_rows(lexical.select(["field", "start_unit", "end_unit"])))
        quotes.insert(0, texts.str.head(_LONGEST_EVIDENCE).to_arrow().cast(pa.large_string()))
    quote_numbers = np.arange(len(runs), dtype=np.int32)
    step.db.register("quoted_runs", {"quoted_run": runs["quoted_run"], "quote_number": quote_numbers})
    step.db.save("leak_quotes", {"quote_number": quote_numbers, "quoted": pa.chunked_array(quotes, pa.large_string())})


def _ask_model(step: StageContext) -> Facts:
    """Put the candidates that only their meaning suggests to the model, the likeliest first."""
    judge, rows, failures = step.settings.decontam.judge, [], Counter[str]()
    if judge.url and len(open_pairs := step.db.run("leaks/unjudged")):
        from dedup_assets.leaks.judge import ask

        items = fields_of(step).texts.take(open_pairs["field"]).to_pylist()
        pairs = list(zip(items, open_pairs["passage"].to_pylist(), strict=True))
        answers = ask(judge, pairs, step.plan.output.verdicts, step.workers)
        for record, field, answer in zip(
            numbers(open_pairs["record"]), numbers(open_pairs["field"]), answers, strict=True
        ):
            rows.append((record, field, answer.verdict, f"model {judge.model}"))
            failures.update(filter(None, [answer.failure]))
    step.db.register("answers", table_of(rows, _ANSWER))
    return {"put_to_model": len(rows), "unanswered": dict(failures.most_common())}


def _cuts(step: StageContext) -> Numbers:
    """Return the windows to cut. A record that would have no word left gets none, and so is removed."""
    hits, read = as_rows(step.db.run("leaks/hits_to_cut")), step.reader(step.settings)
    spans = np.column_stack([hits[:, 0], step.characters_of(FIXED_VIEW, hits)])
    spans = np.concatenate([spans, as_rows(step.db.run("leaks/passages_to_cut"))])
    cuts, kept = united((spans + np.array([0, -MARGIN, MARGIN])).clip(0)), [np.empty((0, 3), np.int64)]
    for own in np.split(cuts, np.flatnonzero(np.diff(cuts[:, 0], prepend=-1)))[1:]:
        text = read(own[0, 0]).text
        own[:, 2] = own[:, 2].clip(max=len(text))
        edges = [0, *own[:, 1:].ravel().tolist(), len(text)]
        if any(
            len(text[start:end].split()) > 1 or end - start > MARGIN
            for start, end in zip(edges[::2], edges[1::2], strict=True)
        ):
            kept.append(own)
    return np.concatenate(kept)
