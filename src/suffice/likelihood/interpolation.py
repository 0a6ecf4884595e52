"""How a yield moves between and beyond its values at one standard deviation down and up.

Every function returns a value with its first and second derivatives.
"""

import numpy as np

from suffice.core.arrays import Floats

Curve = tuple[Floats, Floats, Floats]

_POWERS = np.arange(1, 7)
# The value, slope and curvature of each power of θ, at 1 and then at −1.
_AT_ENDS = np.array(
    [
        factor * side ** (_POWERS + order)
        for side in (1.0, -1.0)
        for order, factor in enumerate((np.ones(6), _POWERS, _POWERS * (_POWERS - 1)))
    ]
)
_FROM_ENDS = np.linalg.inv(_AT_ENDS)


def smooth_abs(x: Floats) -> Curve:
    """|x| beyond ±1, and within it the polynomial that pyhf (code4p) and Combine both use."""
    z = x.clip(-1, 1)
    square = z * z
    value = square * (15 + square * (3 * square - 10)) / 8 + np.abs(x - z)
    slope = z * (15 + square * (9 * square - 20)) / 4
    return value, slope, (15 + square * (45 * square - 60)) / 4


class PolynomialFactors:
    """pyhf's normalisation factors (code4): exponential beyond ±1, and a polynomial of degree 6 within."""

    def __init__(self, log_up: Floats, log_down: Floats) -> None:
        self.log_up, self.log_down = log_up, log_down
        up, down = np.exp(log_up), np.exp(log_down)
        ends = [up - 1, up * log_up, up * log_up**2, down - 1, -down * log_down, down * log_down**2]
        self.coefficients = _FROM_ENDS @ np.array(ends)

    def __call__(self, x: Floats) -> Curve:
        rate = np.where(x > 0, self.log_up, -self.log_down)
        outside = np.exp(rate * x)
        value, slope, half_curvature = self.coefficients[5], np.zeros_like(x), np.zeros_like(x)
        for coefficient in (*self.coefficients[4::-1], 1.0):
            half_curvature = half_curvature * x + slope
            slope = slope * x + value
            value = value * x + coefficient
        within = np.abs(x) < 1
        return (
            np.where(within, value, outside),
            np.where(within, slope, rate * outside),
            np.where(within, 2 * half_curvature, rate**2 * outside),
        )


class ExponentialFactors:
    """Combine's normalisation factors: exponential, with the two rates blended within ±1/2."""

    def __init__(self, log_up: Floats, log_down: Floats) -> None:
        self.log_up, self.log_down = log_up, log_down

    def __call__(self, x: Floats) -> Curve:
        odd, even = (self.log_up - self.log_down) / 2, (self.log_up + self.log_down) / 2
        size, slope, curvature = smooth_abs(2 * x)
        value, rate = np.exp(odd * x + even * size / 2), odd + even * slope
        return value, value * rate, value * (rate**2 + 2 * even * curvature)
