"""near.confirmation: the decision that `dedup calibrate` fitted."""

from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.measures import margin
from dedup_assets.rules.second_tests import SecondTest


class Confirmed(SecondTest):
    """It makes up for a low threshold, so it applies for every purpose."""

    setting = "near.confirmation"
    cost = 3

    def applies(self) -> bool:
        return self.near.confirmation is not None and self.question.relationship == "near_copy"

    def objection(self, text: ComparedText, partner: ComparedText) -> str | None:
        assert self.near.confirmation
        short = -margin(self.near.confirmation, text.wording, partner.wording)
        return f"their measures are {short:.2f} short of the cut" if short > 0 else None
