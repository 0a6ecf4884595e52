"""A design: its categories, their templates, and the figures that held-out events give."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from suffice.binning.cells import Floors
from suffice.core.arrays import Floats
from suffice.core.errors import InputError, SufficeWarning
from suffice.core.files import PathLike
from suffice.core.frames import named_columns
from suffice.core.roles import FEATURE, Roles
from suffice.core.workers import Workers
from suffice.design.overtraining import Overtraining
from suffice.design.selection import ChosenCategories, Selector
from suffice.display.summary import Grid, Summary, plain
from suffice.likelihood.figures import Figures
from suffice.likelihood.held_out import held_out
from suffice.likelihood.results import Categories
from suffice.rules.design import CategoryRule
from suffice.rules.event_folds import IdFolds, SliceFolds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_IMPACTS = 5  # in a summary
UNSAVED = (
    "The classifier cannot be stored without pickle, so a saved rule reads its outputs: "
    "the columns that design.outputs(features) returns."
)
FOLDS = {
    IdFolds: "by event_id: each event meets the model that never saw it",
    SliceFolds: "by thin slices of the features, as the mean of the models overtrained; event_id is better",
    type(None): "none: every event meets the mean of the models",
}


@dataclass(frozen=True, repr=False, eq=False)
class Design(Categories):
    """Categories for a fit, as `design_categories` returns them.

    Attributes
    ----------
    sigma, interval, significance, limit
        For the first signal, as means over held-out halves of the events: the Fisher error on its strength,
        the 68% interval, the discovery significance and the expected 95% CLs limit.
    sigmas, intervals, significances, limits : mapping
        The same for each signal.
    templates : Templates
        The rule applied to all of the simulation, with the figures of the export itself.
    method : str
        The candidate that cross-validation chose.
    baselines : mapping
        The `sigma`, `significance` and `limit` of "quantiles", "equal widths" and "transformation D".
    overtraining : Overtraining
        What the templates get wrong for having trained the rule.
    roles : mapping
        Each column of the input, with what it was used for or why it was not.
    observed : array or None
        The data's count in each category, if `unblind` was given. The exports have them in any case.

    Examples
    --------
    >>> import suffice as sf
    >>> from suffice.samples import collisions
    >>> events = collisions(4000)
    >>> design = sf.design_categories(
    ...     events, "process", signal="signal", n_bins=4, weights="weight", columns=["mass"], classifier=None
    ... )
    >>> design.n_bins, design.features, design.assign({"mass": [101.0, 159.0]}).tolist()
    (4, ('mass',), [0, 3])
    """

    method: str
    roles: Roles
    overtraining: Overtraining
    observed: Floats | None
    _baselines: Mapping[str, Figures]
    _rule: CategoryRule
    _choice: ChosenCategories
    _floors: Floors

    @property
    def rule(self) -> CategoryRule:
        return self._rule

    @property
    def features(self) -> tuple[str, ...] | None:
        """The names of the features, if they had any."""
        return self.roles.of(FEATURE) or None

    @property
    def left_out(self) -> Mapping[str, str]:
        """The columns that were not used as features, each with the reason."""
        others = {name: role for name, role in self.roles.items() if name not in self.roles.of(FEATURE)}
        return {**others, **self.roles.left_out}

    @cached_property
    def baselines(self) -> Mapping[str, Mapping[str, float]]:
        return {name: _headline(figures) for name, figures in self._baselines.items()}

    @cached_property
    def by_count(self) -> Mapping[int, Mapping[str, float]]:
        """The held-out `sigma`, `significance` and `limit` of the same method with other numbers of bins."""
        candidate = self._choice.candidate
        selector = Selector([candidate], [1.0], self._floors)
        trials = {
            count: selector.held_out(candidate, count) for count in sorted({*selector.counts(), self.n_bins})
        }
        return {count: _headline(held_out(own)) for count, own in trials.items() if own}

    def impacts(self) -> dict[str, float]:
        """Return how far one fitted deviation of each nuisance moves the first strength, largest first."""
        return self.templates.impacts()

    def assign(self, features: Any, *, channel: Any = None, event_id: Any = None) -> Any:
        """Return each event's category, numbered from 0 through all channels.

        Parameters
        ----------
        features : data frame, mapping, array or Dask collection
            Named columns are matched by name, and others are taken in order.
        channel, event_id : array, optional
            For a design that has them, if they are not among the columns.

        Returns
        -------
        array of int32
            Within a channel, categories rise with the discriminant, or else with their purity in signal.
        """
        return self._rule.assign(self._with(features, channel, event_id))

    def outputs(self, features: Any, *, channel: Any = None, event_id: Any = None) -> dict[str, Any]:
        """Return the classifier's output for each process. `edges` are on the sum of the signals' outputs.

        If the classifier cannot be saved, any other columns that the saved rule reads come too.
        """
        rule, features = self._rule, self._with(features, channel, event_id)
        values = rule.read(features)
        with Workers() as workers:
            found = rule.evaluate(lambda predictions: predictions.outputs, values, workers)
        names = self.templates.processes if len(found) > 1 else self.features or ("output",)
        outputs: dict[str, Any] = dict(zip(names, found, strict=True))
        if rule.classifier.can_be_saved:
            return outputs
        given = named_columns(features, "features") or {}
        others = [name for name in rule.on_outputs(names).names or () if name not in outputs]
        return outputs | {name: given.get(name, values[:, j]) for j, name in enumerate(others)}

    def save(self, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
        """Save the rule as JSON, for `load_rule` or `suffice apply`. `path` must not be one of `inputs`."""
        rule = self._rule
        if not rule.classifier.can_be_saved:
            warnings.warn(UNSAVED, SufficeWarning, stacklevel=2)
            rule = rule.on_outputs(self.templates.processes)
        rule.save(path, inputs=inputs)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the stacked templates, and the data only if `unblind` was given."""
        from suffice.display.design_plots import draw_data

        ax = self.templates.plot(ax)
        return ax if self.observed is None else draw_data(self.observed, ax)

    def plots(self) -> dict[str, Callable[["Axes | None"], "Axes"]]:
        """Return the pictures of the report: for each caption, a function that draws on given or new axes."""
        from suffice.design.report import pictures

        return pictures(self, self._choice)

    def to_dict(self) -> dict[str, Any]:
        derived = ("edges", "features", "left_out", "baselines")
        return {**super().to_dict(), **{name: plain(getattr(self, name)) for name in derived}}

    def summary(self) -> Summary:
        rule = self._rule
        facts: list[tuple[str, object]] = [("Method", self.method), *self.roles.facts(), *rule.origin_facts()]
        if rule.n_folds > 1:
            facts += [("Folds", FOLDS[type(rule.folds)]), ("Overtraining", str(self.overtraining))]
        if self.templates.observed is not None and self.observed is None:
            facts.append(("Data", "blind: only the exports hold them"))
        if impacts := list(self.impacts().items())[:MOST_IMPACTS]:
            facts.append(
                ("Largest impacts on μ", ", ".join(f"{name} {shift:+.2g}" for name, shift in impacts))
            )
        compared = {"this design": _headline(self.figures), **self.baselines}
        rows = [[name, *figures.values()] for name, figures in compared.items()]
        title = "Held-out figures (the usual bins need not meet the floors)"
        summary = self._summary(
            "on held-out events", facts, [Grid(title, ["bins", "σ(μ)", "significance", "95% limit"], rows)]
        )
        if self.observed is None:
            return summary
        *others, yields = summary.grids
        counted = [[*row, int(count)] for row, count in zip(yields.rows, self.observed, strict=True)]
        return replace(summary, grids=[*others, Grid("Yields", [*yields.header, "observed"], counted)])

    def _with(self, features: Any, channel: Any, event_id: Any) -> Any:
        """Put a channel or an identifier that came apart beside the features."""
        if channel is None and event_id is None:
            return features
        rule, layout = self._rule, self._choice.candidate.filled.simulation.layout
        extras = {}
        for what, given, column in (
            ("channel", channel, layout.channel_column),
            ("event_id", event_id, rule.n_columns - 1 if layout.has_ids else None),
        ):
            if given is not None and column is None:
                raise InputError(f"This design was made without {what}.")
            if given is not None and rule.names and column is not None:
                extras[rule.names[column]] = given
        columns = named_columns(features, "features")
        if columns is None:
            matrix = np.asarray(features).reshape(len(features), -1)
            columns = dict(zip(rule.names or (), matrix.T, strict=False))
        return {**columns, **extras}


def _headline(figures: Figures) -> dict[str, float]:
    return {"sigma": figures.sigma, "significance": figures.significance, "limit": figures.limit}
