"""The records that the reports show. They are chosen first, and their texts read along with the outputs."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from rapidfuzz import fuzz

from dedup_assets.corpus import Inputs, SnapshotTexts
from dedup_assets.corpus.inputs import SHOWN_CHARACTERS
from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.jit import Numbers
from dedup_assets.leaks.items import Items
from dedup_assets.review.word_diff import LONGEST_COMPARED, Difference, around, own_words
from dedup_assets.rules.pair_rule import PairRule
from dedup_assets.rules.pairs import Pairs
from dedup_assets.store.database import numbers
from dedup_assets.store.sheets import LONGEST_CELL, NOT_TEXT
from dedup_assets.store.verdicts import pair_key
from dedup_assets.text.kinds import names_of, risk_of

Row = dict[str, Any]

SAMPLES_FILE = "report_samples.json"
_BINS = 40
_SAMPLED_CANDIDATES = 2000
_SHOWN = {"riskiest": 30, "edge": 25, "variants": 25, "clusters": 8, "leaks": 40, "phrases": 40, "least_similar": 5}
_COMPARED = 20_000  # characters of each text, unless one lies inside the other
_EMBEDDED_BYTES = 2_000_000  # of whole texts, for the download
_OPENING = 160


class ReportSamples:
    """`records` lists those whose texts the methods need."""

    def __init__(self, context: StageContext) -> None:
        self._context = context
        self._inputs = context.read(Inputs)
        self._with_text = context.settings.report.text
        db = context.db
        top = context.settings
        usual = self._inputs.sources.where(lambda rules: (rules.near, rules.normalize) == (top.near, top.normalize))
        db.register("usual_sources", {"source_code": np.flatnonzero(np.bincount(self._inputs.sources.codes, usual))})
        self._removals = db.run("report_samples/removals", each=_SHOWN["riskiest"]).to_pylist()
        self._least_similar = db.run("report_samples/least_similar", each=_SHOWN["least_similar"]).to_pylist()
        self._variants = db.run("report_samples/variants", each=_SHOWN["variants"]).to_pylist()
        self._histogram, self._below = self._near_misses()
        self._sizes = db.run("report_samples/sizes").to_pylist()
        self._largest = db.run("report_samples/largest", shown=_SHOWN["clusters"]).to_pylist()
        self._disagreeing = self._labels()
        self._leaks = db.run("report_samples/leaks", shown=_SHOWN["leaks"]).to_pylist()
        pairs = [*self._removals, *self._least_similar, *self._variants, *self._below]
        rows = [*pairs, *self._largest, *self._disagreeing["examples"], *self._leaks]
        named = [row[key] for row in rows for key in ("record", "other") if row.get(key) is not None]
        self.records: Numbers = np.unique(np.array(named, np.int64))
        self._ids = dict(zip(self.records.tolist(), self._inputs.ids.take(self.records).to_pylist(), strict=True))

    def least_similar(self, texts: Mapping[int, str]) -> list[Row]:
        """Describe the removals of each kind that are the ones to doubt, with the start of both texts."""
        return [
            {
                "id": self._ids[row["record"]],
                "removed_by": row["removed_by"],
                "similarity": row["similarity"],
                "canonical_id": self._ids.get(row["other"], row["earlier_id"]),
                "canonical_snapshot": row["canonical_snapshot"],
                "text": texts[row["record"]][:SHOWN_CHARACTERS],
                "canonical_text": None if row["other"] is None else texts[row["other"]][:SHOWN_CHARACTERS],
            }
            for row in self._least_similar
        ]

    def describe(self, texts: Mapping[int, str]) -> Row:
        """Return all that the page needs, as JSON values."""
        ids = self._ids

        def cluster(row: Row) -> Row:
            text = texts[row["record"]] if self._with_text else ""
            return row | {"id": ids[row["record"]], "text": text if len(text) <= _OPENING else f"{text[:_OPENING]}…"}

        cards = _Cards(self._context, texts, ids)
        above = sorted((row for row in self._removals if row["on_edge"]), key=lambda row: row["similarity"])
        riskiest = sorted(self._removals, key=lambda row: (cards.risk(row), row["similarity"], ids[row["record"]]))
        leaks = [self._leak(place, row, texts[row["record"]]) for place, row in enumerate(self._leaks)]
        _, listed = self._context.db.preview("ignored_phrases", _SHOWN["phrases"] if self._with_text else 0)
        short = (row for row in listed.to_pylist() if len(row["text"]) < LONGEST_CELL)
        phrases = [row | {"place": place} for place, row in enumerate(short)]
        return {
            "riskiest": list(map(cards.card, riskiest[: _SHOWN["riskiest"]])),
            "variants": list(map(cards.card, self._variants)),
            "above": list(map(cards.card, above[: _SHOWN["edge"]])),
            "below": list(map(cards.card, self._below)),
            "histogram": self._histogram,
            "sizes": self._sizes,
            "largest": list(map(cluster, self._largest)),
            "disagreeing": self._disagreeing | {"examples": list(map(cluster, self._disagreeing["examples"]))},
            "leaks": leaks,
            "phrases": phrases,
            "downloads": {
                "pairs": cards.downloads(),
                "leaks": [{key: row[key] for key in ("eval_set", "eval_id", "train_id", "pair")} for row in leaks],
                "phrases": [row["text"] for row in phrases],
                "allowlist": self._context.plan.allowlist.splitlines() if phrases else [],
                "not_text": NOT_TEXT,
            },
        }

    def _near_misses(self) -> tuple[list[Row], list[Row]]:
        """Score a sample of the kept records that share a bucket."""
        context = self._context
        stride = context.ancestors["candidates"].facts["buckets"] // (10 * _SAMPLED_CANDIDATES) + 1
        sample = context.db.run("report_samples/candidates", each=_SAMPLED_CANDIDATES, stride=stride)
        texts = SnapshotTexts(context)
        rule = PairRule.of(context.settings.rules, "remove")
        scores = rule.similarities(Pairs(texts, numbers(sample["record"]), texts, numbers(sample["other"])))
        rows = np.flatnonzero(scores < rule.test.threshold)
        kept = np.bincount((scores[rows] * _BINS).astype(np.int64), minlength=_BINS).tolist()
        removed = dict(zip(*context.db.run("report_samples/histogram", each=_BINS).to_pydict().values(), strict=True))
        histogram = [
            {"low": each / _BINS, "kept": kept[each], "removed": removed.get(each, 0)} for each in range(_BINS)
        ]
        closest = rows[(-scores[rows]).argsort(kind="stable")][: _SHOWN["edge"]]
        pairs = sample.append_column("similarity", pa.array(scores)).take(closest).to_pylist()
        return histogram, [pair | {"relationship": "similar"} for pair in pairs]

    def _labels(self) -> Row:
        name = self._context.settings.report.label
        metadata = self._inputs.metadata
        if not name or metadata.column(name, "report.label") is None:
            return {"clusters": 0, "examples": []}
        labels = pl.DataFrame({"label": metadata.strings(name, "report.label")}).with_row_index("record")
        self._context.db.register("labels", labels.to_arrow())
        rows = self._context.db.run("report_samples/labels", shown=_SHOWN["clusters"]).to_pylist()
        for row in rows:
            for place, label in enumerate(row["labels"], 1):
                label["value"] = (label["value"][:60] or "(none)") if self._with_text else f"Label {place}"
        return {"clusters": rows[0]["clusters"] if rows else 0, "column": name.removesuffix("?"), "examples": rows}

    def _leak(self, place: int, row: Row, text: str) -> Row:
        evidence = row.pop("quoted") or ""
        whole = {"item": self._context.read(Items).table["text"][row["item"]].as_py(), "record": text}
        shown = {side: _marked(each, evidence) if self._with_text else None for side, each in whole.items()}
        key = pair_key(row.pop("item_key"), row.pop("text_key"))
        return row | {"place": place, "train_id": self._ids[row["record"]], "pair": key} | shown


def _marked(text: str, evidence: str) -> list[str]:
    """Part a text into what comes before the evidence, the evidence, and what follows."""
    text = " ".join(around(text[:LONGEST_COMPARED], evidence).split())
    found = evidence and fuzz.partial_ratio_alignment(evidence.lower(), text.lower(), score_cutoff=75)
    if not found:
        return [text, "", ""]
    return [text[: found.dest_start], text[found.dest_start : found.dest_end], text[found.dest_end :]]


class _Cards:
    """Makes the cards of pairs, and remembers those that can be labelled."""

    def __init__(self, context: StageContext, texts: Mapping[int, str], ids: Mapping[int, str]) -> None:
        self._sources = context.read(Inputs).sources
        self._with_text = context.settings.report.text
        self._texts = texts
        self._ids = ids
        self._cards: dict[tuple[int, int | None], Row] = {}
        self._labelled: list[Row] = []

    def risk(self, row: Row) -> tuple[int, ...]:
        """Return a key by which the riskiest sort first."""
        return *risk_of(names_of(row["kinds"])), -self._own_words(row)

    def _own_words(self, row: Row) -> int:
        if row["other"] is None or not row.get("kinds"):
            return 0
        other = self._texts[row["other"]][: LONGEST_COMPARED if row["relationship"] == "contained" else _COMPARED]
        return own_words(self._texts[row["record"]][:_COMPARED], other)

    def card(self, row: Row) -> Row:
        record, other = key = row["record"], row["other"]
        if key in self._cards:
            return self._cards[key]
        card = self._cards[key] = {
            "id": self._ids[record],
            "other_id": self._ids.get(other) or row["earlier_id"],
            "other_snapshot": row["canonical_snapshot"] if other is None else None,
            "relationship": row["relationship"],
            "similarity": row["similarity"],
            "differences": names_of(row.get("kinds", 0)),
            "own_words": self._own_words(row),
            "difference": None,
            "place": None,
        }
        if other is not None:
            card["place"] = len(self._labelled)
            self._labelled.append(row)
            if self._with_text:
                longest = LONGEST_COMPARED if row["relationship"] == "contained" else _COMPARED
                card["difference"] = asdict(Difference.of(self._texts[record], self._texts[other], longest))
        return card

    def downloads(self) -> list[Row]:
        """Return the rows of pairs.csv. Where the texts are too long for the page, `calibrate` finds them by id."""
        found = []
        bytes_left = _EMBEDDED_BYTES if self._with_text else 0
        for row in self._labelled:
            left, right = self._texts[row["record"]], self._texts[row["other"]]
            fits_cells = max(len(left), len(right)) <= LONGEST_CELL // 2
            if not fits_cells or len(ascii(left + right)) > bytes_left:
                left = right = ""
            bytes_left -= len(ascii(left + right))
            names = {"left_id": self._ids[row["record"]], "right_id": self._ids[row["other"]]}
            source = self._sources.names[self._sources.codes[row["record"]]]
            found.append(
                names | {"left": left, "right": right, "similarity": round(row["similarity"], 4), "source": source}
            )
        return found
