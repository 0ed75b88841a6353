"""What changed between two results: settings, counts, and the fates of records."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from dedup_assets.settings import Settings
from dedup_assets.store.files import read_json
from dedup_assets.store.records import read_table

KINDS = {
    "now_removed": "were kept, and are now removed",
    "now_kept": "were removed, and are now kept",
    "other_reason": "are removed for another record or by another stage",
    "only_before": "are only in the first",
    "only_after": "are only in the second",
}
_COUNTS = ("_removed", "put_records", "edited_records", "leaked_records")
_FATE = ["kept", "removed_by", "canonical_id"]


@dataclass(frozen=True, repr=False)
class Changes:
    """`settings` and `counts` give each key that differs its two values. `records` has a row for each changed fate."""

    settings: dict[str, tuple[Any, Any]]
    counts: dict[str, tuple[int, int]]
    records: pl.DataFrame

    @classmethod
    def between(cls, before: Path, after: Path) -> "Changes":
        """Compare two folders of outputs. Records are the same if their ids are."""
        reports = [read_json(folder / "report.json") for folder in (before, after)]
        # Read afresh, so that a setting which an earlier version lacked has its default.
        settings = [dict(_flat(Settings.model_validate(report["settings"]).stated())) for report in reports]
        counts = [{key: report[key] for key in report if key.endswith(_COUNTS)} for report in reports]
        fates = [
            pl.DataFrame(read_table(folder / "decisions", ["id", *_FATE])).rename(
                {name: f"{name}_{when}" for name in _FATE}
            )
            for folder, when in ((before, "before"), (after, "after"))
        ]
        both = fates[0].join(fates[1], on="id", how="full", coalesce=True, maintain_order="right_left")
        was, now = pl.col("kept_before"), pl.col("kept_after")
        otherwise = pl.any_horizontal(
            pl.col(f"{name}_before").ne_missing(pl.col(f"{name}_after")) for name in _FATE[1:]
        )
        conditions = [was & ~now, ~was & now, ~was & ~now & otherwise, now.is_null(), was.is_null()]
        change = pl.coalesce(pl.when(each).then(pl.lit(kind)) for kind, each in zip(KINDS, conditions, strict=True))
        records = both.select("id", change.alias("change"), pl.exclude("id")).drop_nulls("change")
        return cls(_differing(*settings), _differing(*counts), records)

    @property
    def totals(self) -> dict[str, int]:
        """The number of records for each kind of change that occurs."""
        found = dict(self.records["change"].value_counts().rows())
        return {kind: found[kind] for kind in KINDS if kind in found}

    def examples(self, count: int) -> list[dict[str, Any]]:
        """Return the first changes of each kind, without those that name a record which has left."""
        left = self.records.filter(change="only_before")["id"].implode()
        shared = self.records.drop_nulls(["kept_before", "kept_after"]).filter(
            ~pl.col("canonical_id_before").is_in(left).fill_null(value=False)
        )
        return (
            shared.filter(pl.int_range(pl.len()).over("change") < count).sort("change", maintain_order=True).to_dicts()
        )

    def describe(self, shown: int = 5) -> str:
        """Say it in lines of text."""
        if not (self.settings or self.counts or len(self.records)):
            return "The settings, the counts and every record's fate are the same."
        lines = ["Settings:" if self.settings else "The settings are the same."]
        lines += [f"  {key}: {_shown(one)} -> {_shown(other)}" for key, (one, other) in self.settings.items()]
        lines += ["Counts:" if self.counts else "The counts are the same."]
        lines += [f"  {key}: {one:,} -> {other:,} ({other - one:+,})" for key, (one, other) in self.counts.items()]
        for kind, total in self.totals.items():
            lines.append(f"{total:,} records {KINDS[kind]}:")
            rows = self.records.filter(change=kind).head(shown).to_dicts()
            lines += [f"  {row['id']!r}: {fate(row, 'before')} -> {fate(row, 'after')}" for row in rows]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.describe()


def fate(row: Mapping[str, Any], when: str) -> str:
    """Say what happened to a record in one of the results."""
    kept, stage, canonical = (row[f"{name}_{when}"] for name in _FATE)
    return "absent" if kept is None else "kept" if kept else stage + f" for {canonical!r}" * bool(canonical)


def _shown(value: object) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


def _flat(table: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flat(value, f"{above}{key}.") if isinstance(value, Mapping) else [(above + key, value)]


def _differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {key: (one.get(key), other.get(key)) for key in {**one, **other} if one.get(key) != other.get(key)}
