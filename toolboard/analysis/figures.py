"""How figures are written. A limit goes by the figure as it is written, so that what is shown is what is decided on."""

import math

from toolboard.analysis.intervals import Estimate


def number(value: float, is_share: bool = True) -> str:
    if not math.isfinite(value):
        return "?"
    if not is_share:
        return f"{value:.3g}"
    # 99.6% is not 100%.
    return f"{value:.1%}" if 0 < value < 0.01 or 0.99 < value < 1 else f"{value:.0%}"


def with_interval(score: Estimate) -> str:
    return f"{number(score.value)} (95%: {number(score.low)} to {number(score.high)})"


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value < 0.995 else f"{value:.1f} s"


def size_on_disk(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size < 999.5e6 else f"{size / 1e9:.1f} GB"


def as_shown(figure: str) -> float:
    """The number in a figure such as `12.3 GB`."""
    return float(figure.split()[0])
