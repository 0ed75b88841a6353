"""near.must_agree: the same numbers, or the same negations."""

from collections import Counter

from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.second_tests import SecondTest


class MustAgree(SecondTest):
    """They must be in the same order too. Those of a contained text need only be among its holder's."""

    setting = "near.must_agree"
    cost = 1

    def applies(self) -> bool:
        return bool(self.near.must_agree) and self.question.purpose != "group"

    def objection(self, text: ComparedText, partner: ComparedText) -> str | None:
        for kind in self.near.must_agree:
            own, theirs = getattr(text, kind), getattr(partner, kind)
            agree = Counter(own) <= Counter(theirs) if self.question.contained else own == theirs
            if not agree:
                return f"they differ in {kind}"
        return None
