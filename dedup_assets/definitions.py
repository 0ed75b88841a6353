"""What workspace.yaml loads: the project that DEDUP_PROJECT names, or else the example."""

import os
from pathlib import Path

from dedup_assets.api.project import Project
from dedup_assets.orchestration.factory import build_definitions

defs = build_definitions(Project.open(Path(os.environ.get("DEDUP_PROJECT", "docs/example"))))
