"""The bins of all the features of a table, ranked."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.core import progress
from suffice.core.checks import one_of
from suffice.core.columns import matches
from suffice.core.errors import InputError, counted, listing
from suffice.core.files import PathLike
from suffice.core.roles import Roles
from suffice.core.values import as_vector
from suffice.display.summary import Grid, Result, Summary, plain
from suffice.outcomes.drift import Drift, feature_drift
from suffice.outcomes.feature import FeatureBins, Study
from suffice.outcomes.frames import library_of, make_frame
from suffice.outcomes.rows import Weighting
from suffice.rules.features import Encoding, FeatureRules

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PRINTED, MOST_PLOTTED = 3, 24  # features whose bins a summary and a report show


@dataclass(frozen=True, repr=False, eq=False)
class BinnedFeatures(Result, Mapping[str, FeatureBins]):
    """Every feature's bins against an outcome: a mapping from names to `FeatureBins`, in the table's order.

    Attributes
    ----------
    ranking : tuple of str
        The names, by falling held-out gain.
    rule : FeatureRules
        What is saved, applied and exported.
    roles : mapping
        What each column was used for, or why it was not.

    Examples
    --------
    >>> import suffice as sf
    >>> from suffice.samples import loans
    >>> table = loans()
    >>> bins = sf.bin_features(table, "defaulted")
    >>> bins.ranking[0], bins["shoe_size"].reason
    ('utilisation', 'No cut stands out from noise.')
    >>> bins.transform(table).shape
    (20000, 8)
    """

    rule: FeatureRules
    roles: Roles
    warnings: tuple[str, ...]
    _features: Mapping[str, FeatureBins]
    _facts: Sequence[tuple[str, object]]
    _study: Study
    _weights_are_counts: bool

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __getitem__(self, name: str | int) -> FeatureBins:
        """A feature is found by its name or by its position."""
        names = list(self._features)
        if isinstance(name, int | np.integer) and str(name) not in names and 0 <= name < len(names):
            name = names[name]
        if len(found := matches(str(name), names)) != 1:
            why = f" It is {self.roles[str(name)]}." if name in self.roles else ""
            raise KeyError(f"There is no feature {name!r}.{why} The features are {listing(names, 40)}.")
        return self._features[found[0]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)

    @property
    def ranking(self) -> tuple[str, ...]:
        def merit(name: str) -> tuple[bool, float]:
            return self._features[name].n_bins > 1, self._features[name].held_out_gain

        return tuple(sorted(self, key=merit, reverse=True))

    def table(self, *, p_values: bool = False) -> Any:
        """Return a data frame with a row for each feature, the best first.

        Parameters
        ----------
        p_values : bool
            Add each feature's p-value, which takes up to 999 searches of its cells.

        Returns
        -------
        data frame
            It is pandas' if the features were, and else Polars'.
        """
        return make_frame(self._columns(p_values), self._study.library)

    def assign(self, data: Any) -> Any:
        """Return each row's bin in each feature, as an array `[rows, features]`."""
        return self.rule.transform(data, "ordinal")

    def transform(self, rows: Any, encode: Encoding = "woe") -> Any:
        """Replace each feature by its bin's weight of evidence, or by the bin's number.

        Parameters
        ----------
        rows : array, data frame, mapping or opened table
            Missing values and labels that the fit never saw go to the bin nearest the overall rate.
        encode : "woe" or "ordinal"

        Returns
        -------
        data frame or array, [rows, features]
            pandas and Polars frames give their like. With more than two classes, "woe" gives each feature a
            column for each class.
        """
        values = self.rule.transform(rows, encode)
        if library_of(rows) not in ("pandas", "polars"):
            return values
        names = self.rule.woe_names(list(self)) if encode == "woe" else list(self)
        columns = dict(zip(names, values.T, strict=True))
        return make_frame(columns, library_of(rows), getattr(rows, "index", None))

    def drift(self, later: Any, weights: Any = None) -> Drift:
        """Say how far the rows of a later table have moved between each feature's bins.

        Parameters
        ----------
        later : array, data frame, mapping or opened table
            It needs the features, and no outcome.
        weights : array, optional

        Returns
        -------
        Drift
        """
        labels = self.assign(later)
        sizes = np.ones(len(labels)) if weights is None else as_vector(weights, "weights", len(labels))
        if not (np.isfinite(sizes).all() and (sizes >= 0).all() and sizes.any()):
            raise InputError("The later table needs rows, whose weights are finite and not negative.")
        n_rows = Weighting(sizes, self._weights_are_counts).effective_rows
        found = {name: feature_drift(self[name], labels[:, j], sizes, n_rows) for j, name in enumerate(self)}
        return Drift(dict(sorted(found.items(), key=lambda pair: -pair[1].psi)), self._study.library)

    def save(self, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
        """Save the rule, for `suffice.load_rule`, `suffice apply` or `suffice export`."""
        self.rule.save(path, inputs=inputs)

    def to_sql(self, **options: Any) -> str:
        """Return a list for SELECT, of each feature's bin, or with `encode="woe"` its weight of evidence."""
        return self.rule.to_sql(**options)

    def to_cpp(self, name: str = "assign_bin", *, encode: Encoding = "ordinal") -> str:
        """Return a C++17 header whose function gives a `std::array` with an entry for each feature."""
        return self.rule.to_cpp(name, encode=encode)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the features' held-out gains."""
        from suffice.display.outcome_plots import draw_ranking

        return draw_ranking({name: self[name].held_out_gain for name in self.ranking}, ax)

    def plots(self) -> dict[str, Callable[[Any], object]]:
        """For each caption of a report, a function that draws on given axes."""
        shown = self._with_bins()[:MOST_PLOTTED]
        return {"The features": self.plot, **{f"Bins of {name}": self[name].plot for name in shown}}

    def save_report(self, path: PathLike, *, p_values: bool = False) -> None:
        """Write one HTML page with the ranking, each feature's bins, their plots and the cuts' intervals."""
        from suffice.display.pages import write_report

        write_report(path, self.summary(p_values=p_values, detail="all"), self.plots(), ())

    def summary(self, *, p_values: bool = False, detail: str = "best") -> Summary:
        """`detail` is "best" for the bins of the first few features, or "all" for every bin and cut."""
        one_of("detail", detail, ["best", "all"])
        columns, useful = self._columns(p_values), self._with_bins()
        verdict = f"None of the {counted(len(self), 'feature')} stands out from noise."
        if useful:
            verdict = f"Bins found for {len(useful):,} of {counted(len(self), 'feature')}."
        if len(useful) > 1:
            verdict += f" {useful[0]} says most."
        columns["held_out_gain"] = [round(1e3 * gain, 2) for gain in columns["held_out_gain"]]
        columns["information_value"] = [round(value, 4) for value in columns["information_value"]]
        columns["trend"] = [trend or "" for trend in columns["trend"]]
        columns["reason"] = [reason or "" for reason in columns["reason"]]
        titles = {"n_bins": "bins", "information_value": "IV", "held_out_gain": "gain", "p_value": "p"}
        rows = list(zip(*columns.values(), strict=True))
        title = "Features, by held-out gain in millinats a row"
        grids = [Grid(title, [titles.get(key, key) for key in columns], rows)]
        grids += [self[name].grid() for name in (useful if detail == "all" else useful[:MOST_PRINTED])]
        if detail == "all" and (cuts := self._cut_rows(useful)):
            grids.append(Grid("Cut points, with 95% intervals", ["feature", "edge", "low", "high"], cuts))
        facts = [*self._facts, *self.roles.facts(), *self.rule.origin_facts()]
        return Summary(verdict, facts, grids, self.warnings)

    def to_dict(self, *, p_values: bool = False) -> dict[str, Any]:
        """Return every feature's figures as JSON's types. `p_values` adds those and the cuts' intervals."""
        features = [self[name].to_dict() for name in self.ranking]
        for entry in features if p_values else ():
            feature = self[entry["name"]]
            entry["p_value"] = feature.p_value
            entry["cut_points"] = [plain(point._asdict()) for point in feature.cut_points]
        shared = {
            "measured": self._study.measured,
            "roles": dict(self.roles),
            "warnings": list(self.warnings),
        }
        return {"features": features, **shared}

    def _with_bins(self) -> list[str]:
        return [name for name in self.ranking if self._features[name].n_bins > 1]

    def _cut_rows(self, names: Sequence[str]) -> list[list[object]]:
        return [
            [name, *(str(place).removesuffix(".0") for place in point[:3])]
            for name in names
            for point in self[name].cut_points
        ]

    def _columns(self, p_values: bool) -> dict[str, list[Any]]:
        ranked = [self._features[name] for name in self.ranking]
        keys = ["kind", "n_bins", "trend", "information_value", "held_out_gain"]
        columns = {"feature": [feature.name for feature in ranked]}
        columns |= {key: [getattr(feature, key) for feature in ranked] for key in keys}
        if p_values:
            columns["p_value"] = list(_p_values(ranked))
        return {**columns, "reason": [feature.reason for feature in ranked]}


def _p_values(features: Sequence[FeatureBins]) -> Iterator[Any]:
    with progress.watching():
        for number, feature in enumerate(features, 1):
            progress.report("testing feature {} of {}", number, len(features))
            yield feature.p_value
