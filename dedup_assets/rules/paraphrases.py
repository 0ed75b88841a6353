"""The test of two records by their meaning."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from dedup_assets.corpus import Boilerplate, ExactGroups, SnapshotTexts
from dedup_assets.engine.context import StageContext
from dedup_assets.kernels.overlap import FAILED
from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.measures import contradict, margin
from dedup_assets.rules.pair_rule import PairRule
from dedup_assets.rules.pairs import Pairs, TextReader
from dedup_assets.semantic.vectors import Vectors, least_cosine
from dedup_assets.settings import Rules
from dedup_assets.settings.rules import Calibration

FLAGGED_FROM = 0.8
_REMEMBERED = 256


def calibration_of(rules: Rules, revision: str | None) -> Calibration | None:
    """Return the rules' calibration, if it is for these very vectors."""
    calibration = rules.semantic.calibration
    return calibration if calibration and calibration.revision == revision else None


def least_cosine_of(rules: Rules, revision: str | None) -> float:
    """Return the threshold. It is never under what a calibration has evidence for."""
    calibration = calibration_of(rules, revision)
    asked = rules.semantic.threshold
    return max(asked or 0, calibration.threshold) if calibration else asked or FLAGGED_FROM


class ParaphraseJudge:
    """`vectors_of` gives the chunks of each part of a record."""

    def __init__(
        self, context: StageContext, rules: Rules, revision: str | None, vectors_of: Callable[[int], Sequence[Vectors]]
    ) -> None:
        self.threshold = least_cosine_of(rules, revision)
        self._rule = PairRule.of(rules, "remove", "paraphrase")
        self._calibration = calibration_of(rules, revision)
        self._vectors_of = vectors_of
        self._texts = SnapshotTexts(context)
        self._protected = context.read(ExactGroups).is_protected
        self._whole = TextReader(self._texts, rules.view)
        stripped = context.read(Boilerplate).stripped
        self._own = lru_cache(_REMEMBERED)(
            lambda record: ComparedText(stripped(record, self._whole(record).text), rules.view)
        )

    def score(self, record: int, other: int) -> float:
        """Return the cosine of two records that say the same, or FAILED."""
        cosine = least_cosine(self._vectors_of(record), self._vectors_of(other))
        if cosine < self.threshold:
            return FAILED
        own, theirs = self._own(record).wording, self._own(other).wording
        if contradict(own, theirs) or self._other_template(record, other):
            return FAILED
        if self._calibration and margin(self._calibration.confirmation, own, theirs, cosine) < 0:
            return FAILED
        return cosine

    def may_remove(self, record: int, kept: int) -> bool:
        """Apply everything but the score: the calibration's reach, protection, the time gap and the second tests."""
        if self._rule.rules.semantic.action != "remove" or not self._calibration or self._protected[record]:
            return False
        if len(self._own(record).text) > self._calibration.max_characters:
            return False
        pair = Pairs(self._texts, np.array([record]), self._texts, np.array([kept]))
        return bool(self._rule.within_gap(pair)[0] and self._rule.passes_second_tests(pair)[0])

    def _other_template(self, record: int, other: int) -> bool:
        """A record that is mostly boilerplate, such as a form, is a copy only of one that has most of its words."""
        whole = self._whole(record)
        if 2 * len(self._own(record).text) >= len(whole.text):
            return False
        return 2 * len(whole.wording.words & self._whole(other).wording.words) < len(whole.wording.words)
