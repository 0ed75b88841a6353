"""report.html: one file, which loads nothing and runs only its own script."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from dedup_assets.review.changes import fate
from dedup_assets.review.fates import KINDS
from dedup_assets.review.wording import REMOVAL_LABELS, differences_in_words, rules_in_words
from dedup_assets.store.run_record import CheckResult

_FOLDER = Path(__file__).with_name("templates")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"n": "{:,}".format, "percent": "{:.1%}".format}
    templates.globals |= {"REMOVALS": REMOVAL_LABELS, "KINDS": KINDS, "fate": fate}
    templates.globals |= {"rules_in_words": rules_in_words, "differences_in_words": differences_in_words}
    return templates


def report_page(report: Mapping[str, Any], samples: Mapping[str, Any], checks: Mapping[str, CheckResult]) -> str:
    """Return the page."""
    script = (_FOLDER / "labelling.js").read_text(encoding="utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _templates().get_template("report.html")
    return page.render(report=report, checks=checks, script=Markup(script), script_hash=script_hash, **samples)


def notebook_summary(report: Mapping[str, Any]) -> str:
    """Return the counts as a fragment of HTML."""
    return _templates().get_template("notebook.html").render(report=report)
