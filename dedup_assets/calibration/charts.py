"""Charts, as SVG."""

from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

from dedup_assets.calibration.estimates import Z_95
from dedup_assets.calibration.fitting import Fit


def precision_recall(fits: Mapping[str, Fit]) -> str:
    """Draw a panel for each titled fit: the curve, its 95% band, and the chosen point."""
    loader = PackageLoader("dedup_assets", "calibration")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template("chart.svg.jinja").render(
        fits=fits,
        Z_95=Z_95,
        x=lambda share: round(60 + 476 * float(share), 1),
        y=lambda share: round(332 - 276 * float(share), 1),
        printable=lambda title: "".join(filter(str.isprintable, title)),
    )
