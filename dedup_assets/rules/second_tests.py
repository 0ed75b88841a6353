"""The second tests that some rules ask for, applied to a pair."""

from collections import Counter
from dataclasses import dataclass, replace

from rapidfuzz.distance import Levenshtein

from dedup_assets.rules.compared_text import ComparedText
from dedup_assets.rules.holding import holds_message, holds_story
from dedup_assets.rules.measures import margin
from dedup_assets.rules.noise import differ_by_noise
from dedup_assets.settings import Rules


@dataclass(frozen=True)
class SecondTests:
    """`structured` records have several columns or messages, each of which must match by itself."""

    rules: Rules
    structured: bool
    contained: bool = False  # the removed text may be just a part of the kept one
    removing: bool = True  # false for leaks, where nothing is kept in a record's place

    @property
    def by_parts(self) -> bool:
        """Whether parts are compared one by one."""
        return self.structured or self.rules.near.turns

    @property
    def any(self) -> bool:
        """Whether there is anything to test."""
        return bool(self.asked or self.by_parts)

    @property
    def asked(self) -> list[str]:
        """The settings that ask for a test."""
        near = self.rules.near
        settings = {
            f"near.must_agree ({', '.join(near.must_agree)})": near.must_agree,
            "near.edit_similarity": near.edit_similarity,
            "near.differences": near.differences == "noise",
            "near.confirmation": near.confirmation,
            "keep.may_lose": self.removing and self.rules.keep.may_lose != "anything",
        }
        return [name for name, value in settings.items() if value]

    def for_containment(self) -> "SecondTests":
        """Return the tests of a record against one that holds it."""
        return replace(self._without(confirmation=None), contained=True)

    def for_paraphrases(self) -> "SecondTests":
        """Return the tests that do not ask for the same wording."""
        lexical = self._without(confirmation=None, edit_similarity=None, differences="any", turns=False)
        return replace(lexical, structured=False)

    def _without(self, **defaults: object) -> "SecondTests":
        return replace(self, rules=self.rules.model_copy(update={"near": self.rules.near.model_copy(update=defaults)}))

    def passes(self, removed: ComparedText, kept: ComparedText, must_quote: bool = False) -> bool:
        """Tell whether a pair passes them all."""
        return self.failure(removed, kept, must_quote) is None

    def failure(self, removed: ComparedText, kept: ComparedText, must_quote: bool = False) -> str | None:
        """Apply the tests, the cheapest first, and name the first that fails."""
        near, may_lose = self.rules.near, self.rules.keep.may_lose if self.removing else "anything"
        for kind in near.must_agree:
            if not self._agree(getattr(removed, kind), getattr(kept, kind)):
                return f"near.must_agree on {kind}"
        if self.by_parts and not self._parts_match(removed.parts, kept.parts):
            return "that each column, message or turn must match by itself"
        if near.confirmation and margin(near.confirmation, removed.wording, kept.wording) < 0:
            return "near.confirmation"
        if near.edit_similarity and not self._few_edits(removed, kept, near.edit_similarity):
            return "near.edit_similarity"
        if near.differences == "noise" and not self._just_noise(removed, kept):
            return "near.differences"
        loses_story = may_lose == "heading" and not holds_story(removed, kept)
        if loses_story or ((may_lose == "nothing" or must_quote) and not holds_message(removed, kept, must_quote)):
            return "keep.may_lose"
        return None

    def parts_alike(self, one: ComparedText, other: ComparedText) -> bool:
        """Judge two parts as records are judged: short ones must be the same."""
        near = self.rules.near
        if one.words == other.words or min(len(one.tokens), len(other.tokens)) < near.min_tokens:
            return one.words == other.words
        width, sequences = (
            near.scheme.width,
            (" ".join(each.words) if near.shingle.startswith("char") else each.tokens for each in (one, other)),
        )
        left, right = (set(zip(*(units[step:] for step in range(width)), strict=False)) for units in sequences)
        return bool(left) and len(left & right) / len(left | right) >= near.threshold

    def _agree(self, removed: list[str], kept: list[str]) -> bool:
        return Counter(removed) <= Counter(kept) if self.contained else removed == kept

    def _parts_match(self, removed: list[ComparedText], kept: list[ComparedText]) -> bool:
        if len(removed) == len(kept) == 1:
            return True
        as_many = len(removed) <= len(kept) if self.contained else len(removed) == len(kept)
        return as_many and all(map(self.parts_alike, removed, kept))

    def _few_edits(self, removed: ComparedText, kept: ComparedText, similarity: float) -> bool:
        own, other = len(removed.tokens), len(kept.tokens)
        allowed = int((1 - similarity) * (own if self.contained else max(own, other)) + 1e-9) + self.contained * max(
            other - own, 0
        )
        return Levenshtein.distance(removed.tokens, kept.tokens, score_cutoff=allowed, score_hint=64) <= allowed

    def _just_noise(self, removed: ComparedText, kept: ComparedText) -> bool:
        pair = [removed, kept] if self.removing else sorted([removed, kept], key=lambda each: len(each.plain))
        return differ_by_noise(*(each.letters for each in pair))
