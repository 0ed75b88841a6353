"""Texts too short for shingles to bridge an entity, which are the same once quotes, dashes and entities are plain."""

import numpy as np
import pyarrow as pa

from dedup_assets.corpus import TextSet
from dedup_assets.kernels.jit import Flags, Keys, Numbers
from dedup_assets.rules.pairs import Pairs
from dedup_assets.text.skeletons import respelled, rows_to_respell
from dedup_assets.text.tokens import prepare
from dedup_assets.text.view import View

SHORT_TOKENS = 60


def is_short(texts: TextSet, records: Numbers, view: View) -> Flags:
    """Flag the texts to which respelling applies."""
    return np.less(texts.collection(view).tokens[records], SHORT_TOKENS)


def respelled_digests(texts: TextSet, records: Numbers, view: View) -> Keys:
    """Return a row for each record: the SHA-256 of its respelled text, as four numbers."""

    def of_changed(own: Numbers, strings: pa.Array) -> tuple[Numbers, Keys]:
        rows = rows_to_respell(strings)
        return own[rows], prepare(respelled(strings.take(rows)), view).digests.view(np.uint64)

    distinct, places = np.unique(records, return_inverse=True)
    digests = texts.collection(view).digests[distinct].view(np.uint64)
    for changed, own_digests in texts.map_texts(of_changed, distinct) if len(distinct) else []:
        digests[distinct.searchsorted(changed)] = own_digests
    return digests[places]


def same_when_respelled(pairs: Pairs, view: View) -> Flags:
    """Flag the pairs of short texts that differ in nothing else."""
    same = is_short(pairs.texts, pairs.records, view) & is_short(pairs.others, pairs.partners, view)
    same &= pairs.texts.collection(view).characters[pairs.records] > 0
    short = pairs.where(same)
    own, theirs = (respelled_digests(each.texts, each.records, view) for each in (short, short.swapped()))
    same[same] = (own == theirs).all(axis=1)
    return same
