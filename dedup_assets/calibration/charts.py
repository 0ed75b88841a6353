"""Charts, as SVG."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from dedup_assets.calibration.estimates import Z_95, wilson
from dedup_assets.calibration.fitting import Fit
from dedup_assets.kernels.jit import Scores

_WIDTH, _HEIGHT, _LEFT, _TOP, _RIGHT, _BOTTOM = 560, 380, 60, 56, 24, 48
_LINE, _MARK, _GRID = "#1f6fb2", "#c2410c", "#dddddd"


def precision_recall(fits: Mapping[str, Fit]) -> str:
    """Draw a panel for each titled fit: the curve, its 95% band, and the chosen point."""
    size = {"width": str(_WIDTH), "height": str(_HEIGHT * len(fits))}
    svg = Element("svg", size, xmlns="http://www.w3.org/2000/svg", style="font: 13px sans-serif")
    _add(svg, "rect", fill="white", **size)
    for place, (title, fit) in enumerate(fits.items()):
        panel, curve = _add(svg, "g", transform=f"translate(0 {place * _HEIGHT})"), fit.curve
        _add(panel, "text", "".join(filter(str.isprintable, title)), x=_LEFT, y=22, style="font-weight: bold")
        chosen = f"Chosen: precision {fit.precision.value:.3f}, recall {fit.recall.value:.3f}. Shaded: 95% interval."
        _add(panel, "text", chosen, x=_LEFT, y=42, fill="#555555")
        _axes(panel, "Recall", "Precision")
        low, high = (wilson(curve.precision, curve.pairs, z) for z in (Z_95, -Z_95))
        band = _points(np.append(curve.recall, curve.recall[::-1]), np.append(low, high[::-1]))
        _add(panel, "polygon", points=band, fill=_LINE, opacity=0.15)
        _add(
            panel, "polyline", points=_points(curve.recall, curve.precision), fill="none", stroke=_LINE, stroke_width=2
        )
        _add(panel, "circle", cx=_x(fit.recall.value), cy=_y(fit.precision.value), r=5, fill=_MARK)
    return tostring(svg, encoding="unicode")


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    element = SubElement(parent, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
    element.text = text
    return element


def _x(share: float) -> float:
    return round(_LEFT + share * (_WIDTH - _LEFT - _RIGHT), 1)


def _y(share: float) -> float:
    return round(_HEIGHT - _BOTTOM - share * (_HEIGHT - _TOP - _BOTTOM), 1)


def _points(across: Scores, up: Scores) -> str:
    return " ".join(f"{_x(x)},{_y(y)}" for x, y in zip(across.tolist(), up.tolist(), strict=True))


def _axes(panel: Element, across: str, up: str) -> None:
    for tick in (step / 5 for step in range(6)):
        _add(panel, "path", d=f"M{_x(0)} {_y(tick)}H{_x(1)}M{_x(tick)} {_y(0)}V{_y(1)}", stroke=_GRID)
        _add(panel, "text", f"{tick:.1f}", x=_x(tick), y=_y(0) + 18, text_anchor="middle")
        _add(panel, "text", f"{tick:.1f}", x=_x(0) - 8, y=_y(tick) + 4, text_anchor="end")
    _add(panel, "text", across, x=_x(0.5), y=_HEIGHT - 10, text_anchor="middle")
    _add(panel, "text", up, transform=f"translate(18 {_y(0.5)}) rotate(-90)", text_anchor="middle")
