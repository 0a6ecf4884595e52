"""The options of the knee detectors, and their validation."""

import math
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from suffice.core.errors import InputError, listing

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

Scale = Literal["linear", "log"]
Curvature = Literal["concave", "convex"]
Direction = Literal["increasing", "decreasing"]


@dataclass(frozen=True, kw_only=True)
class RobustKneeConfig:
    """Options for `robust_knee`, `robust_elbow`, `robust_knees` and `confirm_segmented_model`.

    Parameters
    ----------
    x_scale, y_scale : {"linear", "log"}
        The axes on which the knee is sought. Answers are always in the caller's units.
    min_probability : float
        The posterior probability that a knee needs, among all verdicts, from 0.5 up to, but not including, 1.
    min_slope_contrast : float
        The least ``|left - right| / (|left| + |right|)`` of the slopes at a corner. 0.3 is a ratio of 1.86.
        One of several changes needs two thirds of this.
    min_bend_contrast : float
        The same for a bend as even as a parabola. 0.6 is a ratio of 4; a square or a square root has 3.
    slope_left_window, slope_right_window : (float, float)
        The distances from the knee, as shares of the x range, between which the confirmation takes slopes.
    cv_folds, min_bic_improvement, min_cv_improvement
        The confirmation's most folds, and the gains over a straight line that it asks for.
    random_seed : int
        Seeds the pairs that the confirmation samples in a window of over 1,000 points, and nothing else.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> x = np.arange(60)
    >>> y = np.interp(x, [0, 20, 59], [0, 10, 12]) + np.random.default_rng(0).normal(0, 0.05, 60)
    >>> sf.robust_knee(x, y, config=sf.RobustKneeConfig(min_probability=0.99)).knee_x
    20
    """

    x_scale: Scale = "linear"
    y_scale: Scale = "linear"
    min_probability: float = 0.9
    min_slope_contrast: float = 0.30
    min_bend_contrast: float = 0.60
    slope_left_window: tuple[float, float] = (0.15, 0.03)
    slope_right_window: tuple[float, float] = (0.03, 0.15)
    cv_folds: int = 5
    min_bic_improvement: float = 10.0
    min_cv_improvement: float = 0.10
    random_seed: int = 0

    def __post_init__(self) -> None:
        for name in ("x_scale", "y_scale"):
            check_choice(name, getattr(self, name), ("linear", "log"))
        check_number("min_probability", self.min_probability, 0.5, 1 - 1e-12)
        for name in ("min_slope_contrast", "min_bend_contrast"):
            check_number(name, getattr(self, name), 0, 1)
        check_number("min_bic_improvement", self.min_bic_improvement)
        check_number("min_cv_improvement", self.min_cv_improvement, high=1)
        check_number("cv_folds", self.cv_folds, low=2, whole=True)
        check_number("random_seed", self.random_seed, low=0, whole=True)
        for name in ("slope_left_window", "slope_right_window"):
            window = getattr(self, name)
            if not isinstance(window, tuple | list) or len(window) != 2:
                raise InputError(f"{name} must be two distances, such as (0.03, 0.15), not {window!r}.")
            for distance in window:
                check_number(name, distance, 0, 1)


@dataclass(frozen=True)
class Options:
    """What both detectors take beside the curve."""

    config: RobustKneeConfig = field(default_factory=RobustKneeConfig)
    confidence: float = 0.9
    quantile: float | None = None

    @property
    def tails(self) -> Floats:
        """The one-sided probabilities of `ci90` and of `interval`."""
        return np.array([0.05, round((1 - self.confidence) / 2, 12)])


def options_from(
    config: RobustKneeConfig | None,
    x_scale: Scale | None,
    y_scale: Scale | None,
    confidence: float,
    quantile: float | None,
) -> Options:
    """Check the options. A scale that is given by keyword replaces the config's."""
    config = resolve(config)
    if x_scale is not None:
        config = replace(config, x_scale=x_scale)
    if y_scale is not None:
        config = replace(config, y_scale=y_scale)
    check_number("confidence", confidence, 0.5, 0.999)
    if quantile is not None:
        check_number("quantile", quantile, 1e-6, 1 - 1e-6)
    return Options(config, confidence, quantile)


def resolve(config: RobustKneeConfig | None) -> RobustKneeConfig:
    if config is not None and not isinstance(config, RobustKneeConfig):
        raise InputError(f"config must be a RobustKneeConfig, not {type(config).__name__}.")
    return config or _DEFAULT


def check_shape(curve: object, direction: object) -> None:
    if curve is not None:
        check_choice("curve", curve, ("concave", "convex"))
    if direction is not None:
        check_choice("direction", direction, ("increasing", "decreasing"))


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")


def check_number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, *, whole: bool = False
) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or (whole and not isinstance(value, Integral)):
        raise InputError(f"{name} must be {'a whole number' if whole else 'a number'}, not {value!r}.")
    if not low <= float(value) <= high:
        raise InputError(f"{name} must lie between {low:.12g} and {high:.12g}, not {value!r}.")


_DEFAULT = RobustKneeConfig()
