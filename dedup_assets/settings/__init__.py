"""Settings: what can be set (`model`), and how files, profiles and options add up (`layers`)."""

from dedup_assets.settings.layers import load_settings, parse_assignment
from dedup_assets.settings.model import Columns, EvaluationSet, ProjectSettings, Rules, Settings

__all__ = ["Columns", "EvaluationSet", "ProjectSettings", "Rules", "Settings", "load_settings", "parse_assignment"]
