"""Texts too short for shingles to bridge an entity, which are the same once quotes, dashes and entities are plain."""

import numpy as np

from dedup_assets.corpus import TextSet
from dedup_assets.kernels.jit import Flags, Keys, Numbers
from dedup_assets.rules.pairs import Pairs
from dedup_assets.runtime.workers import slices
from dedup_assets.text.skeletons import respelled, rows_to_respell
from dedup_assets.text.tokens import prepare
from dedup_assets.text.view import View

SHORT_TOKENS = 60
_BATCH = 1 << 14


def is_short(texts: TextSet, records: Numbers, view: View) -> Flags:
    """Flag the texts to which respelling applies."""
    return np.less(texts.collection(view).tokens[records], SHORT_TOKENS)


def respelled_digests(texts: TextSet, records: Numbers, view: View, words: int = 4) -> Keys:
    """Return a row for each record: the SHA-256 of its respelled text, or its first 64-bit `words`."""
    digests = texts.collection(view).digests.view(np.uint64)[records, :words]

    def fill(batch: slice) -> None:
        strings = take(records[batch])
        rows = rows_to_respell(strings)
        digests[batch][rows] = prepare(respelled(strings.take(rows)), view).digests.view(np.uint64)[:, :words]

    if len(records):
        take = texts.loaded(records)
        texts.workers.run(fill, slices(len(records), _BATCH))
    return digests


def same_when_respelled(pairs: Pairs, view: View) -> Flags:
    """Flag the pairs of short texts that differ in nothing else."""
    same = is_short(pairs.texts, pairs.records, view) & is_short(pairs.others, pairs.partners, view)
    same &= pairs.texts.collection(view).characters[pairs.records] > 0
    short = pairs.where(same)
    own, theirs = (respelled_digests(each.texts, each.records, view) for each in (short, short.swapped()))
    same[same] = (own == theirs).all(axis=1)
    return same
