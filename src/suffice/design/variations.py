"""The forms that one side of a systematic variation can take, besides plain varied weights."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from suffice.core.errors import InputError
from suffice.design.simulation import MOST_VARIATIONS


@dataclass(frozen=True, eq=False, repr=False)
class Shifted:
    """The same events with some features replaced, as under an energy scale.

    Parameters
    ----------
    features : mapping
        For each feature that moves, its new values as an array or a column name. The channel may move too.
        If the features have no names, their positions are the keys. A process whose new values are all
        missing is left as it is.
    weights : array or column name, optional
        The weights that go with them, by default the nominal ones. A weight of 0 takes an event out of the
        selection, and an event whose nominal weight is 0 can be brought in.

    Examples
    --------
    >>> import suffice as sf
    >>> from suffice.samples import collisions
    >>> events = collisions(4000)
    >>> up, down = (sf.Shifted({"mass": events["mass"] * scale}) for scale in (1.01, 0.99))
    >>> design = sf.design_categories(
    ...     events, "process", signal="signal", n_bins=4, weights="weight", columns=["mass"], classifier=None,
    ...     variations={"energy": (up, down)},
    ... )
    >>> list(design.templates.variations)
    ['energy']
    """

    features: Mapping[Any, Any]
    weights: Any = None

    def __post_init__(self) -> None:
        if not hasattr(self.features, "items") or not list(self.features.items()):
            raise InputError(
                "Shifted takes a mapping of features to their new values, such as {'pt': 'pt_up'}."
            )


@dataclass(frozen=True, eq=False, repr=False)
class ScaleFactors:
    """Factors on the nominal weights.

    Parameters
    ----------
    factors : number, array or column name
        A process whose factors are all missing is left as it is.

    Examples
    --------
    >>> variations = {"luminosity": (ScaleFactors(1.02), None), "tagging": (ScaleFactors("sf_up"), None)}
    """

    factors: Any


@dataclass(frozen=True, eq=False, repr=False)
class OtherSample:
    """Other events, such as another generator's or an energy-scale tree's, for the processes that they hold.

    Parameters
    ----------
    features : data frame, array, path or opened table
        With the same features as the nominal events, after the same selection.
    process : array of labels, a column name, or the name of the one process that it holds
    weights : array or column name
        Expected events, normalised as the nominal ones are. None only if those have no weights either.
    channel, event_id : array or column name, optional
        For a design that has them. By default the columns of the same names as the nominal ones.

    Examples
    --------
    >>> import suffice as sf
    >>> from suffice.samples import collisions
    >>> other = collisions(4000, seed=1)
    >>> top = other["process"] == "top"
    >>> generator = sf.OtherSample({"mass": other["mass"][top]}, "top", other["weight"][top])
    >>> design = sf.design_categories(
    ...     collisions(4000), "process", signal="signal", n_bins=4, weights="weight", columns=["mass"],
    ...     classifier=None, variations={"generator": (generator, None)},
    ... )
    >>> design.templates.variations["generator"][0].sum(axis=1).round().tolist()
    [900.0, 60.0, 400.0]
    """

    features: Any
    process: Any
    weights: Any = None
    _: KW_ONLY
    channel: Any = None
    event_id: Any = None


def side_pairs(variations: Any) -> dict[str, tuple[Any, Any]]:
    if not isinstance(variations or {}, Mapping) or len(variations or {}) > MOST_VARIATIONS:
        raise InputError(
            f"variations must map at most {MOST_VARIATIONS} names to pairs of sides: (up, down)."
        )
    pairs = {}
    for name, pair in (variations or {}).items():
        if isinstance(pair, str | Mapping) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(
                f"The variation {name!r} must be a pair of weights, or of Shifted, ScaleFactors or "
                "OtherSample: (up, down). A down of None mirrors the up."
            )
        up, down = pair
        if up is None and down is None:
            raise InputError(f"The variation {name!r} has neither side.")
        pairs[str(name)] = up, down
    return pairs


def side_parts(side: Any) -> list[Any]:
    """Return whatever in a side may name a column of the nominal events."""
    if isinstance(side, Shifted):
        return [*(values for _, values in side.features.items()), side.weights]
    return [side.factors] if isinstance(side, ScaleFactors) else [side]
