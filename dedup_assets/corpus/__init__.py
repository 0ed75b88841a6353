"""A snapshot's records, as the stages have left them: one typed reader for each stage that others build on."""

from dedup_assets.corpus.boilerplate import Boilerplate, SnapshotTexts
from dedup_assets.corpus.exact_groups import ExactGroups
from dedup_assets.corpus.inputs import Inputs
from dedup_assets.corpus.normalized import Normalized
from dedup_assets.corpus.text_sets import FIXED_SCHEME, FIXED_VIEW, TextSet

__all__ = [
    "FIXED_SCHEME",
    "FIXED_VIEW",
    "Boilerplate",
    "ExactGroups",
    "Inputs",
    "Normalized",
    "SnapshotTexts",
    "TextSet",
]
