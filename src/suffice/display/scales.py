"""Axes that show a narrow core and far tails at once."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from suffice.core.arrays import Floats

HEAVY = 12.0  # the whole range over that of the central nine tenths; a million Gaussian rows give 3


class Stretch(NamedTuple):
    """Linear within `width` of `centre` and logarithmic beyond. Without a width, linear everywhere."""

    centre: float = 0.0
    width: float = 0.0

    def forward(self, values: Any) -> Any:
        return np.arcsinh((values - self.centre) / self.width) if self.width else values

    def inverse(self, places: Any) -> Any:
        return self.centre + self.width * np.sinh(np.clip(places, -700, 700)) if self.width else places

    def apply(self, ax: Axes, which: Literal["x", "y"], low: float, high: float) -> None:
        """Scale an axis that shows `low` to `high`, with ticks at powers of ten from the centre."""
        if not self.width:
            return
        reach = max(high - self.centre, self.centre - low, self.width)
        steps = 10.0 ** np.arange(math.ceil(math.log10(self.width)), math.log10(reach) + 1)
        offsets = [0.0, *np.outer(steps, [1, -1]).flat, *np.outer(steps, [3, -3]).flat]
        ticks = self.spaced((self.centre + offset for offset in offsets), low, high, 7)
        (ax.set_xscale if which == "x" else ax.set_yscale)("function", functions=(self.forward, self.inverse))
        (ax.xaxis if which == "x" else ax.yaxis).set_ticks(
            ticks, [f"{tick:.12g}" if self.centre else f"{tick:g}" for tick in ticks]
        )

    def spaced(self, wanted: Iterable[float], low: float, high: float, most: int) -> list[float]:
        """Keep the ticks that are in range and leave room for those wanted before them."""
        room = (self.forward(high) - self.forward(low)) / most
        kept: list[float] = []
        for tick in wanted:
            if low <= tick <= high and all(abs(self.forward(tick) - self.forward(k)) > room for k in kept):
                kept.append(tick)
        return sorted(kept)


def stretch_for(values: Floats) -> Stretch:
    """Choose the scale for some finite values."""
    if not len(values):
        return Stretch()
    low, middle, high = np.quantile(values[:: len(values) // 20_000 + 1], [0.05, 0.5, 0.95]).tolist()
    if not 0 < HEAVY * (high - low) < float(values.max()) - float(values.min()):
        return Stretch()
    width = 10.0 ** math.floor(math.log10(high - low))
    return Stretch(0.0 if abs(middle) < 3 * (high - low) else round(middle / width) * width, width)


def scale_heights(ax: Axes, heights: Floats) -> None:
    """Use a logarithmic height if the tallest bars would flatten many of the others."""
    sizes = np.abs(heights[heights != 0])
    if not len(sizes) or sizes.max() < 50 * (small := float(np.quantile(sizes, 0.2))):
        return
    if heights.min() < 0:
        ax.set_yscale("symlog", linthresh=10.0 ** math.floor(math.log10(small)))
    else:
        ax.set_yscale("log")
        ax.set_ylim(bottom=max(sizes.min(), 1e-4 * small) / 3)
