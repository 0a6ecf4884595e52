"""The bins of one feature, and what they say about the outcome."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import counted
from suffice.core.files import PathLike
from suffice.display.summary import Grid, Result, Summary, plain
from suffice.outcomes import inference
from suffice.outcomes.cells import MOST_GAPS, FeatureCells, RangeCells
from suffice.outcomes.families import ROWS, SQUARES, WEIGHT, Estimates
from suffice.outcomes.frames import make_frame
from suffice.outcomes.pricing import Settings
from suffice.outcomes.search import Grouping, merged
from suffice.rules.edges import EdgeRule
from suffice.rules.inputs import DATE, FLAG, SECONDS_A_DAY

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Study:
    """What the features of one table share."""

    measured: str  # such as "rate of default = yes"
    classes: tuple[str, ...]  # if there are more than two
    blocks: Floats  # for permutation tests
    seed: int
    library: str  # of the user's data frame


@dataclass(frozen=True, repr=False, eq=False)
class FeatureBins(Result):
    """One feature's bins against an outcome, as `bin_features(...)[name]` gives them.

    Intervals come first, then the bins of special codes, then that of missing values. Arrays have an entry
    for each bin, which with more than two classes is a row with an entry for each class.

    Attributes
    ----------
    name : str
    rule : EdgeRule
        It has `assign`, `to_sql`, `to_cpp` and `save`.
    n_bins, conditions, edges
    trend : "increasing", "decreasing", "peak", "valley", "free" or None
    reason : str or None
        Why there is only one bin.
    rows, shares : arrays
        Each bin's rows, and its share of the weight.
    values, intervals : arrays
        Each bin's event rate, mean or hazard ratio, and its 95% interval, which takes the bins as given.
    woe : array
        The weight of evidence: positive where the rate, mean or hazard is above the overall one.
    information_value : float
    held_out_gain : float
        The log likelihood, in nats a row, that bins and values fitted on other rows add. Noise gives about 0.
    p_value : float
        How often the whole search finds as much in shuffled outcomes. It is never below 0.001.
    cut_points : tuple of CutPoint
        Each cut's `edge`, with `low` and `high` of its 95% interval. The last three are found on request.

    Examples
    --------
    >>> import numpy as np
    >>> import suffice as sf
    >>> age = np.arange(20, 80).repeat(10)
    >>> found = sf.bin_features({"age": age}, age >= 65)["age"]
    >>> found.conditions, found.values.tolist()
    (('age < 64.5 or missing', 'age >= 64.5'), [0.0, 1.0])
    """

    name: str
    rule: EdgeRule
    _cells: FeatureCells
    _grouping: Grouping
    _settings: Settings
    _study: Study

    @property
    def n_bins(self) -> int:
        return self.rule.n_bins

    @property
    def kind(self) -> str:
        """What the feature holds: "number", "flag", "date" or "category"."""
        return self.rule.types[0].kind

    @property
    def conditions(self) -> tuple[str, ...]:
        return ("every row",) if self.n_bins == 1 else tuple(self.rule.conditions())

    @property
    def edges(self) -> Any:
        """The inner edges of a number or a date. A category has none."""
        return self._in_own_terms(self.rule.edges if self.kind != "category" else np.empty(0))

    @property
    def trend(self) -> str | None:
        return self._grouping.trend

    @property
    def reason(self) -> str | None:
        if self.n_bins > 1:
            return None
        if own := self._cells.why_one_bin():
            return own
        if self._grouping.margin == -np.inf:
            return "No cut meets the floor, the trend and the limit on bins."
        return "No cut stands out from noise."

    @property
    def rows(self) -> Any:
        return np.rint(self._totals[ROWS]).astype(np.int64)

    @property
    def effective_rows(self) -> float:
        return float(self._totals[WEIGHT].sum() ** 2 / self._totals[SQUARES].sum())

    @property
    def shares(self) -> Floats:
        return np.asarray(self._totals[WEIGHT] / self._totals[WEIGHT].sum())

    @property
    def values(self) -> Floats:
        return self._by_bin(self._estimates.value)

    @property
    def intervals(self) -> Floats:
        return np.stack([self._by_bin(self._estimates.low), self._by_bin(self._estimates.high)], axis=-1)

    @property
    def woe(self) -> Floats:
        return self._by_bin(self._settings.family.woe(self._totals))

    @property
    def information_value(self) -> float:
        return self._settings.family.information_value(self._totals)

    @cached_property
    def held_out_gain(self) -> float:
        return inference.held_out_gain(self._cells, self._settings)

    @cached_property
    def p_value(self) -> float:
        study = self._study
        return inference.p_value(self._cells, self._grouping, self._settings, study.blocks, study.seed)

    @cached_property
    def cut_points(self) -> tuple[inference.CutPoint, ...]:
        cells = self._cells
        if not isinstance(cells, RangeCells) or cells.held == FLAG:
            return ()
        below, above = cells.thresholds.below, cells.thresholds.above
        # Where a cell holds many distinct values, the true cut may lie anywhere in it.
        slack = int(len(above) > MOST_GAPS // 2)
        intervals = inference.cut_intervals(cells, self._grouping, self._settings, self._study.seed)
        points = []
        for edge, gap, (first, last) in zip(
            self.rule.edges, cells.gaps(self._grouping), intervals, strict=True
        ):
            low, high = below[max(first - slack, 0)], above[min(last + slack, len(above) - 1)]
            places = self._in_own_terms(np.array([edge, low, high, below[gap], above[gap]]))
            points.append(inference.CutPoint(*(places if self.kind == "date" else places.tolist())))
        return tuple(points)

    def assign(self, data: Any) -> Any:
        """Return each row's bin, from a table that holds the feature or from its values alone."""
        return self.rule.assign(data)

    def transform(self, data: Any) -> Floats:
        """Return each row's weight of evidence, from a table that holds the feature or from its values."""
        return np.asarray(self.woe[self.assign(data)])

    def to_sql(self, **options: Any) -> str:
        """Return one SQL expression that gives each row's bin. It takes `dialect` and `columns`."""
        return self.rule.to_sql(**options)

    def to_cpp(self, name: str = "assign_bin") -> str:
        """Return a C++17 header with `int name(value)`, which gives the bin."""
        return self.rule.to_cpp(name)

    def save(self, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
        """Save the rule, for `suffice.load_rule`, `suffice apply` or `suffice export`."""
        self.rule.save(path, inputs=inputs)

    def table(self) -> Any:
        """Return a data frame with a row for each bin: pandas' if the features were, and else Polars'."""
        return make_frame(self._columns(), self._study.library)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each bin's value with its interval, and its share of the rows."""
        from suffice.display.outcome_plots import draw_feature

        value, low, high, _ = self._estimates
        labels = self.rule.bin_labels() if self.n_bins > 1 else self.conditions
        study, n_ordered = self._study, self._grouping.n_intervals if self.trend else 0
        return draw_feature(
            self.name, labels, self.shares, (value, low, high), study.measured, study.classes, n_ordered, ax
        )

    def grid(self) -> Grid:
        """The table of bins, for a summary."""
        columns = self._columns()
        if self._study.classes:  # there is room for the rates alone
            columns = {
                key: column for key, column in columns.items() if not key.startswith(("low", "high", "woe"))
            }
        return Grid(self.name, list(columns), list(zip(*columns.values(), strict=True)))

    def summary(self) -> Summary:
        shape = f", {self.trend}" if self.trend not in (None, "free") else ""
        verdict = f"{self.name}: {counted(self.n_bins, 'bin')}{shape}. {self.reason or ''}".strip()
        facts: list[tuple[str, object]] = [
            ("Measured", f"{self._study.measured}, with 95% intervals"),
            ("Information value", self.information_value),
            ("Held-out gain", f"{1e3 * self.held_out_gain:.2f} millinats a row"),
        ]
        return Summary(verdict, facts, [self.grid()])

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON's types, but for those that are computed on request."""
        names = ("name", "kind", "n_bins", "edges", "trend", "reason", "information_value", "held_out_gain")
        columns = self._columns()
        bins = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return {**{name: plain(getattr(self, name)) for name in names}, "bins": plain(bins)}

    @cached_property
    def _totals(self) -> Floats:
        return merged(self._cells.totals, self._grouping.bins)

    @cached_property
    def _estimates(self) -> Estimates:
        return self._settings.family.estimates(self._totals)

    def _by_bin(self, by_output: Floats) -> Floats:
        return by_output.T if self._study.classes else by_output[0]

    def _columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {
            "bin": list(range(self.n_bins)),
            "holds": list(self.conditions),
            "rows": self.rows.tolist(),
            "share": self.shares.tolist(),
        }
        titles = (self._settings.family.measure, "low", "high", "woe")
        for output, label in enumerate(self._study.classes or [""]):
            for title, values in zip(titles, self._estimates, strict=True):
                columns[f"{title} {label}".strip()] = values[output].tolist()
        return columns

    def _in_own_terms(self, values: Floats) -> Any:
        if self.rule.types[0] != DATE:
            return values
        seconds = np.rint(values * SECONDS_A_DAY).astype("datetime64[s]")
        return seconds if (values % 1).any() else seconds.astype("datetime64[D]")
