"""near.edit_similarity: few edits, so that the order of the text counts."""

from rapidfuzz.distance import Levenshtein

from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.second_tests import SecondTest


class FewEdits(SecondTest):
    """A holder's extra length is not counted as edits."""

    setting = "near.edit_similarity"
    cost = 4

    def applies(self) -> bool:
        question = self.question
        return bool(self.near.edit_similarity) and question.purpose != "group" and question.relationship != "paraphrase"

    def objection(self, text: ComparedText, partner: ComparedText) -> str | None:
        assert self.near.edit_similarity
        own, theirs = len(text.tokens), len(partner.tokens)
        length = own if self.question.contained else max(own, theirs)
        allowed = int((1 - self.near.edit_similarity) * length + 1e-9)
        extra = max(theirs - own, 0) if self.question.contained else 0
        edits = Levenshtein.distance(text.tokens, partner.tokens, score_cutoff=allowed + extra, score_hint=64)
        return f"over {allowed:,} of {length:,} tokens are edited" if edits > allowed + extra else None
