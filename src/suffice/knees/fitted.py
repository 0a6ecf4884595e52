"""The fitted curve that a result keeps: it predicts, gives residuals, and supplies the plot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.core.errors import InputError
from suffice.display.sketch import Points, Sketch
from suffice.knees.config import Floats, Indices
from suffice.knees.inputs import DAY, Readings, UnitScale, read_column, run_starts

MOST_DRAWN_POINTS = 5000
CELLS_A_SIDE = 400  # finer than a marker


@dataclass(frozen=True, eq=False)
class FittedCurve:
    readings: Readings
    kept: Indices  # the rows that were fitted, in order of x
    outliers: Indices
    x_scale: UnitScale
    y_scale: UnitScale
    vertices: tuple[Floats, Floats] | None  # of the fit, as a polyline on the unit square

    def predict(self, x: Any) -> Any:
        is_scalar = np.ndim(x) == 0
        column, own = read_column([x] if is_scalar else x, "x"), self.readings.x
        numbers = column.numbers
        kinds = [one.epoch.dtype.kind if one.is_time else "f" for one in (own, column)]
        if kinds[0] != kinds[1]:
            wanted = {"f": "numbers", "M": "dates", "m": "durations"}[kinds[0]]
            raise InputError(f"The curve was fitted on {wanted}, so x must hold {wanted} too.")
        if own.is_time:
            numbers = numbers + (column.epoch - own.epoch) / DAY
        values = self._at(numbers)
        return float(values[0]) if is_scalar else values

    def residuals(self) -> Floats:
        return self.readings.y.numbers - self._at(self.readings.x.numbers)

    def _at(self, numbers: Floats) -> Floats:
        if self.vertices is None:
            raise InputError("There is no fit to predict from, because the curve could not be modelled.")
        x, y = self.vertices
        unit = self.x_scale.unit(np.where(np.isfinite(numbers), numbers, np.nan))
        # Beyond the data, each end goes on along its last piece.
        first, last = (y[1] - y[0]) / (x[1] - x[0]), (y[-1] - y[-2]) / (x[-1] - x[-2])
        beyond = first * np.minimum(unit - x[0], 0) + last * np.maximum(unit - x[-1], 0)
        return np.asarray(self.y_scale.value(np.interp(unit, x, y) + beyond))

    def sketch(self) -> Sketch:
        x, y = self.readings.x, self.readings.y
        fit: Points = (np.empty(0), np.empty(0))
        if self.vertices is not None:
            places, levels = self.vertices
            numbers = self.x_scale.value(places)
            if x.is_time:
                numbers = self._times(numbers)
            fit = (numbers, self.y_scale.value(levels))
        return Sketch(
            x_name=x.name,
            y_name=y.name,
            x_whole=not x.is_time and bool((x.numbers[self.kept] % 1 == 0).all()),
            x_log=self.x_scale.log,
            y_log=self.y_scale.log,
            points=self._thinned(self.kept),
            outliers=self._thinned(self.outliers),
            fit=fit,
        )

    def _times(self, days: Floats) -> Any:
        """Return the samples at or after these days, in the caller's own type of time."""
        numbers = self.readings.x.numbers[self.kept]
        after = numbers.searchsorted(days - 1e-9 * self.x_scale.span).clip(0, numbers.size - 1)
        return self.readings.x.given[self.kept[after]]

    def _thinned(self, rows: Indices) -> Points:
        """Keep one point in each small cell of the plot as it is drawn, so that no feature is lost."""
        x, y = self.readings.x, self.readings.y
        if rows.size > MOST_DRAWN_POINTS:
            across, up = self.x_scale.unit(x.numbers[rows]), self.y_scale.unit(y.numbers[rows])
            cells = np.floor(across * CELLS_A_SIDE) + np.floor(up * CELLS_A_SIDE) * 1j
            # Neighbours along x mostly share a cell, and dropping those first spares the sort.
            firsts = run_starts(cells)
            rows = rows[firsts[np.sort(np.unique(cells[firsts], return_index=True)[1])]]
        return (x.given if x.is_time else x.numbers)[rows], y.numbers[rows]
