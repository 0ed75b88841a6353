"""Exact overlap: 13-grams and whole fields, less the stock phrases."""

import threading
from dataclasses import dataclass

import numpy as np
import polars as pl

from dedup_assets.kernels import item_overlap as kernels
from dedup_assets.kernels.item_overlap import CLEARED, COUNTS, EARLY, FIELD, MOSTLY_STOCK, STOCK, FieldWindows
from dedup_assets.kernels.jit import Bytes, Flags, Hashes, Keys, Numbers
from dedup_assets.leaks.allowlist import Allowlist
from dedup_assets.leaks.fields import MANY_ITEMS, SHORTEST, Fields
from dedup_assets.matching.collection import Collection
from dedup_assets.matching.counting import KeySet, at_most
from dedup_assets.matching.index import ranges
from dedup_assets.matching.passages import describe
from dedup_assets.runtime.workers import Workers

GRAM = 13
SUBSTRING = 50
MOST_OF_A_FIELD = 0.8
PER_RECORD, PER_FIELD = 5, 10  # pairs that are listed, for each set, when there are more
_FIRST_CAPACITY = 1 << 14
_NEVER = 1 << 31  # units: more than any field has


def _scales(collection: Collection) -> Numbers:
    """Return each text's units to a token: 2 where it is mostly in a script without spaces."""
    return np.where(2 * collection.sizes >= 3 * collection.tokens, 2, 1)


def _grams(collection: Collection, records: Numbers, widths: Numbers) -> Numbers:
    """Return rows of start and width for every window of some texts. Starts count through the whole collection."""
    starts = collection.texts.offsets[records]
    counts = np.maximum(collection.sizes[records] - widths + 1, 0)
    return np.column_stack([ranges(starts, starts + counts), np.repeat(widths, counts)])


def _keys(collection: Collection, starts: Numbers, widths: Numbers) -> Keys:
    keys = np.empty(len(starts), np.uint64)
    kernels.window_keys(collection.texts.units, np.ascontiguousarray(starts), np.ascontiguousarray(widths), keys)
    return keys


def _phrase_keys(phrases: Collection, widths: Numbers) -> Keys:
    everyone = np.arange(len(phrases))
    found = (_keys(phrases, *_grams(phrases, everyone, np.full(len(phrases), width)).T) for width in widths)
    return np.concatenate([np.empty(0, np.uint64), *found])


class OverlapIndex:
    """The windows of some fields. Arrays of windows are in the order of their starts."""

    def __init__(self, fields: Fields, allowlist: Allowlist) -> None:
        self.fields = fields
        self._texts = texts = fields.collection
        scales = _scales(texts)
        self._least = np.minimum(GRAM * scales, texts.sizes)
        chosen = np.flatnonzero(fields.searchable)
        self._index(_grams(texts, chosen, self._least[chosen]))
        sharers = np.bincount(at_most(self.key << 32 | self.field, 1) >> 32)
        self._templated = np.bincount(self.field[sharers[self.key] >= MANY_ITEMS], minlength=len(texts)) > 0
        self._own = ~self._covered(sharers[self.key] > 1)
        extra = np.concatenate([self._short_own_parts(scales), self._short_phrases(allowlist.forced)])
        if len(extra):
            packed = np.concatenate([self.start << 8 | self.width, extra[:, 0] << 8 | extra[:, 1]])
            self._index(np.column_stack(np.divmod(at_most(packed, 1), 256)))

        widths = np.flatnonzero(np.bincount(self.width))
        self._forced = self._among(_phrase_keys(allowlist.forced, widths))
        self._cleared = self._among(_phrase_keys(allowlist.cleared, widths)) & ~self._forced
        self._own &= ~self._covered(self._cleared[self.key])
        self._is_gram = self.width == self._least[self.field]  # or a whole field that is shorter
        bits = len(self._cleared).bit_length()
        sieve = np.zeros(1 << max(bits - 2, 0), np.uint64)
        self.table = kernels.WindowTable(sieve, np.zeros(1 << bits, np.uint32), self._known.known)
        kernels.fill_table(texts.texts.units, self.start, self.width, self.table)

    def count(
        self, collection: Collection, records: Numbers, families: Numbers, most: int, workers: Workers
    ) -> "OverlapSearch":
        """Count the training families that have each window. Over `most` make it a stock phrase."""
        order = np.lexsort([records, families])
        records, families = records[order], families[order]
        cuts = families.searchsorted([families[rows.start] for rows in collection.batches(records)])
        texts = collection.texts
        touched = np.zeros(len(records), np.bool_)
        local = threading.local()
        tallies = []

        def tally(rows: slice) -> None:
            if not vars(local):
                local.own = np.zeros((len(self._cleared), 2), np.uint32)
                tallies.append(local.own)
            kernels.count_families(texts, records[rows], families[rows], self.table, local.own, touched[rows])

        if len(self.key):
            workers.run(tally, list(map(slice, cuts, [*cuts[1:], len(records)])))
        counts = sum((each[:, 0] for each in tallies), np.zeros(len(self._cleared), np.uint32))
        has_window = np.isin(np.arange(len(collection)), records[touched])
        return OverlapSearch(self, has_window, counts, self._field_windows(counts, self._statuses(counts, most)))

    def _index(self, windows: Numbers) -> None:
        self.start, self.width = windows[:, 0].copy(), windows[:, 1].copy()
        self.field = np.repeat(np.arange(len(self._texts)), np.diff(self.start.searchsorted(self._texts.texts.offsets)))
        keys = _keys(self._texts, self.start, self.width)
        self._known = KeySet(at_most(keys.copy(), 1))
        self.key = self._known.find(keys)

    def _among(self, keys: Keys) -> Flags:
        places = self._known.find(keys)
        return np.bincount(places[places >= 0], minlength=len(self._known.known.keys)) > 0

    def _covered(self, windows: Flags) -> Flags:
        """Flag the units that lie in some windows."""
        size = self._texts.texts.offsets[-1] + 1
        starts = self.start[windows]
        steps = np.bincount(starts, minlength=size) - np.bincount(starts + self.width[windows], minlength=size)
        return steps.cumsum()[:-1] > 0

    def _short_own_parts(self, scales: Numbers) -> Numbers:
        """What fills a common template can be too short to hold a 13-gram, and is then a window of its own."""
        offsets = self._texts.texts.offsets
        changes = np.diff(self._own, prepend=False, append=False)
        changes[offsets] = True
        edges = np.flatnonzero(changes)
        starts, sizes = edges[:-1], np.diff(edges)
        fields = offsets.searchsorted(starts, "right") - 1
        short = (SHORTEST * scales[fields] <= sizes) & (sizes < self._least[fields])
        return np.column_stack([starts, sizes])[self._own[starts] & short & self._templated[fields]]

    def _short_phrases(self, forced: Collection) -> Numbers:
        """So are the forced phrases that are shorter than a 13-gram, wherever a field has them."""
        found = [np.empty((0, 2), np.int64)]
        everyone = np.arange(len(self._texts))
        for width in np.unique(forced.sizes[forced.sizes < GRAM * _scales(forced)]):
            windows = _grams(self._texts, everyone, np.full(len(everyone), width))
            own = np.flatnonzero(forced.sizes == width)
            wanted = _keys(forced, forced.texts.offsets[own], forced.sizes[own])
            found.append(windows[np.isin(_keys(self._texts, *windows.T), wanted)])
        return np.concatenate(found)

    def _statuses(self, families: Hashes, most: int) -> Bytes:
        """A 13-gram that most items of a set have is their instruction, however rare it is in training."""
        items = np.bincount(self.key, self.fields.items[self.field], len(families))[self.key]
        instruction = items > np.maximum(self.fields.set_size[self.field] / 2, most)
        status = np.full(len(families), STOCK, np.uint8)
        rare = self._is_gram & (families[self.key] <= most) & ~instruction
        status[self.key[rare]] = MOSTLY_STOCK
        if not self.fields.from_file.all():
            # Evaluation records share the templates of their corpus, and a date in one is no evidence.
            stock = np.cumulative_sum(self._covered(families[self.key] > most), include_initial=True)
            stock_units = stock[self.start + self.width] - stock[self.start]
            rare &= self.fields.from_file[self.field] | (2 * stock_units < self.width)
        status[self.key[rare]] = COUNTS
        status[self._forced] = COUNTS
        status[self._cleared] = CLEARED
        return status

    def _field_windows(self, families: Hashes, status: Bytes) -> FieldWindows:
        fields, texts = self.fields, self._texts
        own_before = np.cumulative_sum(self._own, dtype=np.uint32, include_initial=True)
        own = np.diff(own_before[texts.texts.offsets]).astype(np.int64)
        by_itself = fields.items < MANY_ITEMS
        # Evaluation records share the boilerplate of their corpus, so most of one can be nothing but a masthead.
        enough = own >= np.where(self._templated, SHORTEST, GRAM) * _scales(texts)
        needed = np.where(by_itself & fields.from_file & enough, np.ceil(MOST_OF_A_FIELD * own), _NEVER)

        present = families[self.key] > 0
        has_own = own_before[self.start + self.width] > own_before[self.start]
        amounts = np.where(status[self.key] == COUNTS, _NEVER, self.width * (has_own & (needed[self.field] < _NEVER)))
        # A field that may be present whole becomes a candidate by its rarest window.
        missing = np.bincount(self.field[~present], minlength=len(texts))
        whole = np.flatnonzero((by_itself & (missing == 0))[self.field])
        whole = whole[np.lexsort((families[self.key[whole]], self.field[whole]))]
        amounts[whole[np.diff(self.field[whole], prepend=-1) > 0]] = _NEVER
        posted = np.flatnonzero(present & (amounts > 0))
        posted = posted[self.key[posted].argsort()]
        per_key = np.bincount(self.key[posted], minlength=len(families))
        key_widths = np.zeros(len(families), np.uint8)
        key_widths[self.key] = self.width
        return FieldWindows(
            texts=texts.texts,
            offsets=self.start.searchsorted(texts.texts.offsets),
            windows=np.column_stack([self.key, self.start - texts.texts.offsets[self.field]]).astype(np.uint32),
            key_widths=key_widths,
            status=status,
            posting_offsets=np.cumulative_sum(per_key, include_initial=True),
            postings=np.column_stack([self.field[posted], amounts[posted]]).astype(np.uint32),
            own_before=own_before,
            own_needed=needed.astype(np.int64),
            counts_whole=by_itself,
        )


@dataclass(frozen=True)
class OverlapSearch:
    """A search that knows which windows are stock phrases. Only the `touched` records have any window."""

    index: OverlapIndex
    touched: Flags
    families: Hashes
    windows: FieldWindows

    def overlaps(
        self, collection: Collection, records: Numbers, in_full: Flags, workers: Workers, with_spans: bool = False
    ) -> tuple[pl.DataFrame, Numbers]:
        """Return pairs of a record and a field that counts, and on request record, field, start and end of all hits.

        A record that is not flagged `in_full` gives its first few fields, and those for which it is among the first.
        """
        texts = self.index.fields.collection
        limits = kernels.PairLimits(self.index.fields.groups, np.where(in_full, _NEVER, PER_RECORD), PER_FIELD)
        found = self._pairs(collection, records, limits, workers, with_spans) if len(self.families) else []
        pairs = np.concatenate([np.empty((0, EARLY + 1), np.int64), *(each for each, _ in found)])
        # Each thread has given the first that it saw.
        first = pl.DataFrame({"field": pairs[:, FIELD]}).select(pl.int_range(pl.len()).over("field") < PER_FIELD)
        record, field, as_field, covered, start, end, _ = pairs[first.to_series().to_numpy() | (pairs[:, EARLY] > 0)].T
        kind = np.where(end - start >= SUBSTRING * _scales(texts)[field], 0, 2 - as_field)
        table = {
            "record": record,
            "field": field,
            "layer": pl.Series(["substring", "field", "ngram"]).gather(kind),
            "score": covered / texts.sizes[field],
            "start_unit": start,
            "end_unit": end,
        }
        return pl.DataFrame(table), np.concatenate([np.empty((0, 4), np.int64), *(each for _, each in found)])

    def popular(self, fields: Numbers, most: int) -> list[tuple[int, int]]:
        """Return those of some fields that over `most` families have whole, with that number, the highest first."""
        families = np.append(self.families[self.index.key], _NEVER)
        counts = np.minimum.reduceat(families, self.windows.offsets[:-1])[fields]
        return sorted(zip(counts[counts > most].tolist(), fields[counts > most].tolist(), strict=True), reverse=True)

    def ignored_phrases(self, counted: Numbers, workers: Workers) -> pl.DataFrame:
        """Merge the stock windows that follow each other in a field, but for the `counted` fields."""
        index, fields = self.index, self.index.fields
        families = self.families[index.key]
        rows = np.flatnonzero(
            (self.windows.status[index.key] == STOCK) & (families > 0) & ~np.isin(index.field, counted)
        )
        field = index.field[rows]
        start, end = index.start[rows], index.start[rows] + index.width[rows]
        firsts = np.flatnonzero((np.diff(start, prepend=-2) > 1) | (np.diff(field, prepend=-1) > 0))
        offsets = fields.collection.texts.offsets[field[firsts]]
        spans = np.column_stack([field[firsts], start[firsts] - offsets, np.maximum.reduceat(end, firsts) - offsets])
        keys = describe(fields.collection, spans, workers)[1]
        clusters = np.minimum.reduceat(families[rows], firsts).astype(np.int64)
        uses = pl.DataFrame({"key": keys, "field": spans[:, 0].astype(np.uint32), "clusters": clusters})
        uses = uses.with_row_index("span").join(fields.owners, on="field")
        phrases = uses.group_by("key").agg(pl.min("span", "clusters"), eval_items=pl.n_unique("item").cast(pl.Int64))
        texts = fields.excerpts(spans[phrases["span"].to_numpy()])
        phrases = phrases.select(texts.alias("text"), "clusters", "eval_items")
        return phrases.sort("clusters", "eval_items", "text", descending=[True, True, False])

    def _pairs(
        self, collection: Collection, records: Numbers, limits: kernels.PairLimits, workers: Workers, with_spans: bool
    ) -> list[tuple[Numbers, Numbers]]:
        local = threading.local()

        def pairs_of(rows: slice) -> tuple[Numbers, Numbers]:
            if not vars(local):
                keys = np.zeros((len(self.families), 3), np.uint32)
                tallies = np.zeros((len(limits.groups), 3), np.int64)
                candidates = np.empty(len(limits.groups), np.int64)
                local.state = kernels.SearchState(np.zeros(2, np.int64), keys, tallies, candidates)
                local.capacity = _FIRST_CAPACITY
            so_far = local.state.tallies[:, 2].copy()
            while True:
                pairs = np.empty((local.capacity, EARLY + 1), np.int64)
                spans = np.empty((local.capacity if with_spans else 0, 4), np.int64)
                paired, spanned = kernels.find_pairs(
                    collection.texts, records[rows], self.index.table, self.windows, limits, local.state, pairs, spans
                )
                if max(paired, spanned) < local.capacity:
                    return pairs[:paired].copy(), spans[:spanned].copy()
                local.capacity *= 8
                local.state.tallies[:, 2] = so_far

        return list(workers.map(pairs_of, collection.batches(records)))
