"""One text, read in the ways that the second tests need."""

import hashlib
import re
from array import array
from dataclasses import dataclass, field, replace
from functools import cached_property

import pyarrow as pa

from dedup_assets.kernels.tokens import FLAG_BITS
from dedup_assets.rules.measures import Wording
from dedup_assets.store.texts import PART_BREAK
from dedup_assets.text.normalization import settle
from dedup_assets.text.tokens import prepare
from dedup_assets.text.view import View

_GAPS = re.compile(r"[\W_]+")
# A look ahead at the first character makes a search two or three times as fast.
_NUMBER = re.compile(r"(?=[-−$€£¥\d])(?:(?<![\w)-])[-−])?[$€£¥]?\d+(?:[.,:/]\d+)*[²³¼-¾⅐-⅞%]?")
_NUMBER_WORDS = re.compile(
    r"\b(?=[zotfsenhmb])(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|trillion)\b"
)
# English, then German, French, Spanish, Portuguese, Italian, Dutch, Russian, and Chinese and Japanese.
_NEGATION = re.compile(
    r"\b(?:no|not|never|none|nor|neither|nothing|nobody|nowhere|without|cannot|unable"
    r"|nicht|nie|niemals|kein\w{0,2}|ohne|ne|pas|jamais|aucune?|sans|nunca|sin|ning[uú]n[ao]?|não|nenhuma?|non|senza"
    r"|niet|geen|nooit|не|нет|ни|без|никогда)\b|n['’]t\b|[不没沒未无無非]|ない|ません"
)
_SPEAKER = re.compile(
    r"^[ \t]*(?=(?:#+ *|<\|im_start\|>|<\||\[)?"
    r"(?:system|user|human|assistant|instruction|response)\b *(?:[:\]\n]|\|>))",
    re.I | re.M,
)
_SYSTEM = re.compile(r"\W*(?:im_start\W*)?(?:system|developer)\b *(?:[:\]\n]|\|>)", re.I)


@dataclass(frozen=True)
class ComparedText:
    """Each property is worked out on first use."""

    text: str
    view: View = field(default_factory=View)

    @cached_property
    def plain(self) -> str:
        """The normalised text, with its white space."""
        settled = self.text if self.text.isascii() else settle(self.text, self.view.fold_case)
        return settled.encode().lower().decode() if self.view.fold_case else settled

    @cached_property
    def words(self) -> list[str]:
        """The normalised text between spaces, with its punctuation."""
        return self.plain.split()

    @cached_property
    def letters(self) -> str:
        """The normalised letters and digits alone."""
        return _GAPS.sub("", self.plain)

    @property
    def digest(self) -> bytes:
        """A hash of those words."""
        return hashlib.sha256(" ".join(self.words).encode()).digest()

    @cached_property
    def tokens(self) -> "array[int]":
        """The hashed tokens of the view, or the words if it is one of characters."""
        view = replace(self.view, unit="word") if self.view.unit == "char" else self.view
        (units,) = prepare(pa.array([self.text], pa.large_string()), view).units
        return array("I", (units >> FLAG_BITS).tobytes())

    def shingles(self, width: int) -> set[tuple[object, ...]]:
        """Return every run of `width` units."""
        units = " ".join(self.words) if self.view.unit == "char" else self.tokens
        return set(zip(*(units[step:] for step in range(width)), strict=False))

    @cached_property
    def numbers(self) -> list[str]:
        """The figures, with their signs and separators, then the English number words."""
        return _NUMBER.findall(self.plain) + _NUMBER_WORDS.findall(self.plain.lower())

    @cached_property
    def negations(self) -> list[str]:
        """Each negation with the word after it, so that one that has moved counts as a change."""
        lower = self.plain.lower()
        following = (
            re.search(r"\w{1,8}", lower[found.end() : found.end() + 20]) for found in _NEGATION.finditer(lower)
        )
        return [word[0] if word else "" for word in following]

    @cached_property
    def wording(self) -> Wording:
        """What a confirmation weighs."""
        return Wording(self.plain, len(self.negations))

    @cached_property
    def parts(self) -> list["ComparedText"]:
        """The columns or messages of a record that has several, or else the turns of a written-out dialogue."""
        pieces = self.text.split(PART_BREAK)
        if len(pieces) == 1:
            pieces = [each for each in _SPEAKER.split(self.text) if each.strip()]
        return [ComparedText(piece, self.view) for piece in pieces]

    @cached_property
    def prompt(self) -> "ComparedText | None":
        """The first part that is not a system prompt, if another follows it."""
        spoken = [part for part in self.parts if not _SYSTEM.match(part.text)]
        return spoken[0] if len(spoken) > 1 and spoken[0].words else None
