"""Turn a place on the unit interval, with its intervals, into the caller's units."""

import math
from dataclasses import dataclass
from typing import Any

from suffice.knees.changes import UnitChange
from suffice.knees.config import Floats
from suffice.knees.inputs import UnitCurve


@dataclass(frozen=True)
class Location:
    place: float  # on the unit interval
    x: Any
    index: int
    ci90: tuple[Any, Any]
    interval: tuple[Any, Any]


def locate(curve: UnitCurve, change: UnitChange, is_main: bool = False) -> Location:
    """On discrete x, move a change to a sample, and let its intervals cover that sample's share of the axis.

    That is the nearest sample, except that the main corner takes the one farther from the chord.
    """
    values = curve.distinct
    place = change.place if change.is_shift else min(max(change.place, values[1]), values[-2])
    bounds = [(min(low, place), max(high, place)) for low, high in change.intervals.tolist()]
    if change.is_shift:
        ci90, interval = ((curve.sample(low), curve.sample(high)) for low, high in bounds)
        return Location(place, curve.sample(place), int(curve.rows[curve.nearest(place)]), ci90, interval)
    if curve.is_discrete:
        at = int(values.searchsorted(place))
        before, after = values[at - 1], values[at]
        if is_main and change.kind == "corner":
            is_earlier = before / place > (1 - after) / (1 - place)
        else:
            is_earlier = place - before < after - place
        at -= bool(is_earlier)
        place = values[at]
        ci90, interval = (_around_sample(curve, values, at, *ends) for ends in bounds)
    else:
        ci90, interval = ((curve.place(low), curve.place(high)) for low, high in bounds)
    return Location(float(place), curve.place(place), int(curve.rows[curve.nearest(place)]), ci90, interval)


def _around_sample(curve: UnitCurve, values: Floats, at: int, low: float, high: float) -> tuple[Any, Any]:
    if curve.readings.x.is_time:
        first = min(int(values.searchsorted(low + 1e-9, "right")) - 1, at)
        last = max(int(values.searchsorted(high - 1e-9)), at)
        return curve.sample(values[first]), curve.sample(values[last])
    before, place, after = values[at - 1 : at + 2].tolist()
    half_gap = min(place - before, after - place) / 2
    start = float(curve.x_scale.value(min(low, place - half_gap)))
    stop = float(curve.x_scale.value(max(high, place + half_gap)))
    # Digits far below the interval's width are rounding from the unit interval.
    decimals = 8 - math.floor(math.log10(stop - start or 1.0))
    return round(start, decimals), round(stop, decimals)
