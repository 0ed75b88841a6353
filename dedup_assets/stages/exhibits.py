"""What the HTML report shows besides the counts. Records are chosen first, and their texts read with the outputs."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz import fuzz

from dedup_assets.engine.context import StageContext, numbers
from dedup_assets.kernels.jit import Numbers
from dedup_assets.matching.pairs import score_pairs
from dedup_assets.review.word_diff import LONGEST_COMPARED, Difference, Risk, around
from dedup_assets.stages.leak_overlaps import items_of
from dedup_assets.stages.sources import test_of, view_of
from dedup_assets.stages.traits import MetadataColumns
from dedup_assets.store.sheets import LONGEST_CELL, NOT_TEXT
from dedup_assets.store.verdicts import pair_key

Row = dict[str, Any]

_BINS, _SAMPLED_CANDIDATES = 40, 2000
_SHOWN = {"riskiest": 30, "edge": 25, "clusters": 8, "leaks": 40, "phrases": 40}
_COMPARED = 20_000  # characters of each text, unless one lies inside the other
_EMBEDDED_BYTES = 2_000_000  # of whole texts, for the download
_OPENING = 160


class Exhibits:
    """`records` lists those whose texts `describe` needs."""

    def __init__(self, step: StageContext) -> None:
        self._step, db, self._with_text = step, step.db, step.settings.report.text
        usual = step.sources.where(
            lambda rules: (rules.near, rules.normalize) == (step.settings.near, step.settings.normalize)
        )
        db.register("usual_sources", {"source_code": np.flatnonzero(np.bincount(step.sources.codes, usual))})
        self._removals = db.run("exhibits/removals", each=_SHOWN["riskiest"]).to_pylist()
        self._histogram, self._below = self._near_misses()
        self._sizes = db.run("exhibits/sizes").to_pylist()
        self._largest = db.run("exhibits/largest", shown=_SHOWN["clusters"]).to_pylist()
        self._disagreeing = self._labels()
        self._leaks = db.run("exhibits/leaks", shown=_SHOWN["leaks"]).to_pylist()
        rows = [*self._removals, *self._below, *self._largest, *self._disagreeing["examples"], *self._leaks]
        named = [row[key] for row in rows for key in ("record", "other") if row.get(key) is not None]
        self.records: Numbers = np.unique(np.array(named, np.int64))

    def describe(self, texts: Mapping[int, str]) -> Row:
        """Return all that the page needs, as JSON values."""
        step = self._step
        ids = dict(zip(self.records.tolist(), step.ids.take(self.records).to_pylist(), strict=True))

        def cluster(row: Row) -> Row:
            text = texts[row["record"]] * self._with_text
            return row | {"id": ids[row["record"]], "text": text[:_OPENING] + "…" * (len(text) > _OPENING)}

        pairs = _Pairs(step, texts, ids)
        above = sorted((row for row in self._removals if row["on_edge"]), key=lambda row: row["similarity"])
        risks = {row["record"]: pairs.risk(row) for row in self._removals}
        riskiest = sorted(
            self._removals, key=lambda row: (risks[row["record"]].order, row["similarity"], ids[row["record"]])
        )
        leaks = [self._leak(place, row, texts[row["record"]], ids) for place, row in enumerate(self._leaks)]
        listed = step.db.preview("ignored_phrases", _SHOWN["phrases"] * self._with_text)[1].to_pylist()
        phrases = [
            row | {"place": place}
            for place, row in enumerate(each for each in listed if len(each["text"]) < LONGEST_CELL)
        ]
        return {
            "riskiest": [pairs.card(row, risks[row["record"]]) for row in riskiest[: _SHOWN["riskiest"]]],
            "above": [pairs.card(row, risks[row["record"]]) for row in above[: _SHOWN["edge"]]],
            "below": [pairs.card(row, Risk([], [])) for row in self._below],
            "histogram": self._histogram,
            "sizes": self._sizes,
            "largest": list(map(cluster, self._largest)),
            "disagreeing": self._disagreeing | {"examples": list(map(cluster, self._disagreeing["examples"]))},
            "leaks": leaks,
            "phrases": phrases,
            "downloads": {
                "pairs": pairs.downloads(),
                "leaks": [{key: row[key] for key in ("eval_set", "eval_id", "train_id", "pair")} for row in leaks],
                "phrases": [row["text"] for row in phrases],
                "allowlist": step.plan.allowlist.splitlines() if phrases else [],
                "not_text": NOT_TEXT,
            },
        }

    def _near_misses(self) -> tuple[list[Row], list[Row]]:
        """Score a sample of the kept records that share a bucket."""
        step, rules = self._step, self._step.settings
        stride = step.before["candidates"].facts["buckets"] // (10 * _SAMPLED_CANDIDATES) + 1
        sample = step.db.run("exhibits/candidates", each=_SAMPLED_CANDIDATES, stride=stride)
        collection = step.collection(view_of(rules))
        records, others, test = numbers(sample["record"]), numbers(sample["other"]), test_of(rules)
        scores = score_pairs(collection, records, collection, others, test._replace(threshold=0.0), step.workers)
        rows = np.flatnonzero((scores >= 0) & (scores < test.threshold))
        kept = np.bincount((scores[rows] * _BINS).astype(np.int64), minlength=_BINS)
        removed = dict(zip(*step.db.run("exhibits/histogram", each=_BINS).to_pydict().values(), strict=True))
        histogram = [
            {"low": each / _BINS, "kept": int(kept[each]), "removed": removed.get(each, 0)} for each in range(_BINS)
        ]
        return histogram, [
            {
                "record": int(records[row]),
                "other": int(others[row]),
                "relationship": "similar",
                "similarity": float(scores[row]),
            }
            for row in rows[(-scores[rows]).argsort(kind="stable")][: _SHOWN["edge"]]
        ]

    def _labels(self) -> Row:
        step, name = self._step, self._step.settings.report.label
        traits = MetadataColumns(step.records, step.settings.columns, step.workers)
        if not name or traits.column(name, "report.label") is None:
            return {"clusters": 0, "examples": []}
        step.db.register(
            "labels", pl.DataFrame({"label": traits.strings(name, "report.label")}).with_row_index("record").to_arrow()
        )
        rows = step.db.run("exhibits/labels", shown=_SHOWN["clusters"]).to_pylist()
        for row in rows:
            row["labels"] = [
                label | {"value": (label["value"][:60] or "(none)") if self._with_text else f"Label {place}"}
                for place, label in enumerate(row["labels"], 1)
            ]
        return {"clusters": rows[0]["clusters"] if rows else 0, "column": name.removesuffix("?"), "examples": rows}

    def _leak(self, place: int, row: Row, text: str, ids: Mapping[int, str]) -> Row:
        evidence, shown = row.pop("quoted") or "", {"item": None, "record": None}
        if self._with_text:
            whole = {"item": items_of(self._step)["text"][row["item"]].as_py(), "record": text}
            shown = {side: _marked(around(each[:LONGEST_COMPARED], evidence), evidence) for side, each in whole.items()}  # type: ignore[misc]
        key = pair_key(row.pop("item_key"), row.pop("text_key"))
        return row | {"place": place, "train_id": ids[row["record"]], "pair": key} | shown


def _marked(text: str, evidence: str) -> list[str]:
    """Part a text into what comes before the evidence, the evidence, and the rest."""
    text = " ".join(text.split())
    found = evidence and fuzz.partial_ratio_alignment(evidence.lower(), text.lower(), score_cutoff=75)
    return (
        [text[: found.dest_start], text[found.dest_start : found.dest_end], text[found.dest_end :]]
        if found
        else [text, "", ""]
    )


class _Pairs:
    """Makes the cards of pairs, and remembers those that can be labelled."""

    def __init__(self, step: StageContext, texts: Mapping[int, str], ids: Mapping[int, str]) -> None:
        self._step, self._texts, self._ids = step, texts, ids
        self._cards: dict[tuple[int, int | None], Row] = {}
        self._labelled: list[Row] = []

    def risk(self, row: Row) -> Risk:
        if row["other"] is None:
            return Risk([], [])
        own, other = (self._texts[row[key]][:_COMPARED] for key in ("record", "other"))
        contained = row["relationship"] == "contained"
        return Risk.of(own, self._texts[row["other"]][:LONGEST_COMPARED] if contained else other, contained)

    def card(self, row: Row, risk: Risk) -> Row:
        record, other = key = row["record"], row["other"]
        if key not in self._cards:
            texts = self._texts[record], self._texts.get(other, "")
            longest = LONGEST_COMPARED if row["relationship"] == "contained" else _COMPARED
            self._cards[key] = {
                "id": self._ids[record],
                "other_id": self._ids.get(other) or row["earlier_id"],
                "other_snapshot": row["canonical_snapshot"] if other is None else None,
                "relationship": row["relationship"],
                "similarity": row["similarity"],
                "differs_in": risk.differs_in,
                "own_words": len(risk.own_words),
                "difference": asdict(Difference.of(*texts, longest))
                if self._step.settings.report.text and other is not None
                else None,
                "place": None if other is None else len(self._labelled),
            }
            self._labelled += [row] * (other is not None)
        return self._cards[key]

    def downloads(self) -> list[Row]:
        """Return the rows of pairs.csv. Where the texts are too long for the page, `calibrate` finds them by id."""
        sources, found, room = self._step.sources, [], _EMBEDDED_BYTES * self._step.settings.report.text
        for row in self._labelled:
            left, right = (self._texts[row[key]] for key in ("record", "other"))
            size = len(ascii(left)) + len(ascii(right)) if max(len(left), len(right)) <= LONGEST_CELL // 2 else room + 1
            fits = size <= room
            room -= size * fits
            names = {"left_id": self._ids[row["record"]], "right_id": self._ids[row["other"]]}
            about = {"similarity": round(row["similarity"], 4), "source": sources.names[sources.codes[row["record"]]]}
            found.append(names | {"left": left * fits, "right": right * fits} | about)
        return found
