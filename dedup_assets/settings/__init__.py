"""Settings: what can be set (`model`, `rules`), and how files, profiles and options add up (`layers`)."""

from dedup_assets.settings.layers import load_settings, parse_assignment
from dedup_assets.settings.model import Columns, EvaluationSet, ProjectSettings, Settings
from dedup_assets.settings.rules import Confirmation, Rules, Semantic

__all__ = [
    "Columns",
    "Confirmation",
    "EvaluationSet",
    "ProjectSettings",
    "Rules",
    "Semantic",
    "Settings",
    "load_settings",
    "parse_assignment",
]
