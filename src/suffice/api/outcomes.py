"""Bins of each feature against an observed outcome."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from suffice.api.running import running, warn
from suffice.binning.trends import TRENDS
from suffice.core import progress
from suffice.core.checks import share, whole_number
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError, listing
from suffice.core.roles import ANY_FEATURES, FEATURE, OUTCOME, Roles, resolve
from suffice.core.values import is_dask
from suffice.inputs.features import array_columns, default_features, feature_columns
from suffice.inputs.outcome_rows import STATUS, OpenedOutcome, open_outcome_rows, outcome_columns
from suffice.inputs.tables import ColumnNames, open_columns
from suffice.outcomes.cells import Categorical, Measured, check_special, make_cells, numeric_codes
from suffice.outcomes.feature import FeatureBins, Study
from suffice.outcomes.frames import library_of
from suffice.outcomes.pricing import Settings
from suffice.outcomes.search import group_cells
from suffice.outcomes.table import BinnedFeatures
from suffice.rules.features import FeatureRules

MOST_INTERVALS = 64
WORK_PER_VALUE = 100
LEAST_ROWS_FOR_THREADS = 20_000  # with fewer, the time goes to Python, which threads cannot share

ALLOWED_TRENDS: dict[Any, list[str]] = {
    "auto": list(TRENDS),
    True: ["increasing", "decreasing"],
    False: ["free"],
    None: ["free"],
    **{trend: [trend] for trend in TRENDS},
}

Trend = Literal["auto", "increasing", "decreasing", "peak", "valley"] | bool | None


def bin_features(
    features: Any,
    outcome: Any,
    *,
    weights: Any = None,
    monotone: Trend | Mapping[Any, Trend] = "auto",
    special: Any = None,
    min_share: float | None = None,
    max_bins: int | None = None,
    columns: ColumnNames = None,
    categorical: ColumnNames = None,
    classes: bool | None = None,
    event: Any = None,
    counts: bool = False,
    round_to: float | Literal["auto"] | None = None,
    seed: int = 0,
    n_threads: int | None = None,
) -> BinnedFeatures:
    """Bin every feature on its own against an outcome, and rank the features.

    Each gets the intervals, or groups of labels, with the highest likelihood less a price for each cut. One
    that does not stand out from noise gets a single bin, and a reason.

    Parameters
    ----------
    features : data frame, mapping, array, paths or opened table
        Numbers, booleans, dates and text, with any missing values.
    outcome : array or column name, or a pair of them
        Two or more classes, a number, or for survival the pair `(time, status)`, where the status is 1 for an
        event and 0 for a censored time.
    weights : array or column name, optional
        How much each row matters. They must not be negative, and their unit changes nothing.
    monotone : "auto", True, False, "increasing", "decreasing", "peak" or "valley", or a mapping by name
        The trend that a number's, date's or ordered category's bins must follow. True allows either
        direction, and False anything. "auto" is monotone unless the data clearly say otherwise.
    special : codes, or a mapping from names to codes, optional
        Values such as −999, each of which gets a bin of its own. In this mapping and that of
        `monotone`, the key `...` stands for all other features.
    min_share : float, optional
        The least share of the weight in a bin. By default it is 0.75 √rows, but at most 4% and at least
        5 rows.
    max_bins : int, optional
        The most intervals or groups of a feature. Special codes and missing values may add to them.
    columns : names, optional
        The features. By default, all columns that have no other role and are no numeric identifiers.
    categorical : names, optional
        Features whose numbers are labels, such as postal codes.
    classes : bool, optional
        Whether the outcome names classes. By default labels, booleans and two distinct numbers do.
    event : label, optional
        The class whose rate is measured, against all others. Of two, by default the later in sorted order.
    counts : bool
        The weights are whole numbers that say how many rows each stands for.
    round_to : float or "auto", optional
        Allow only multiples of this step as edges of numbers.
    seed, n_threads : int, optional
        The seed affects held-out gains, p-values and the cuts' intervals, and never the bins.

    Returns
    -------
    BinnedFeatures
        With `[name]`, `.table()`, `.transform(rows)`, `.drift(later)`, `.to_sql()` and `.save(path)`.

    Examples
    --------
    >>> from suffice.samples import loans
    >>> bins = bin_features(loans(), "defaulted", special={"months_since_arrears": [-1]})
    >>> bins["utilisation"].trend, bins["shoe_size"].n_bins
    ('increasing', 1)
    >>> bins["months_since_arrears"].conditions[-1]
    'months_since_arrears is -1'
    """
    seed = whole_number("seed", seed, 0)
    with running(n_threads) as workers:
        named = open_columns(features, "features")
        table = named or array_columns(features.compute() if is_dask(features) else features, "features")
        roles = _roles(table, outcome, weights, columns if named else table.columns, categorical)
        names = roles.of(FEATURE)
        table = table.together([name for used in roles.used.values() for name in used])
        opened = open_outcome_rows(table, roles, outcome, weights, classes, event, counts, seed)
        labels = [name for name in _listed(table, categorical) if table.kinds([name]) != [Kind.FLAG]]
        given = feature_columns(table, names, labels)
        settings = _settings(opened, min_share, max_bins)
        trends = _by_feature(table, names, monotone, "auto", "monotone")
        by_trend = {
            trend: _with_trend(settings, trend) for trend in set(map(_checked_trend, trends.values()))
        }
        codes = _by_feature(table, names, () if special is None else special, (), "special")
        keys = special if isinstance(special, Mapping) else ()
        has_own_codes = _listed(table, [key for key in keys if key is not ...])
        study = Study(opened.measured, opened.classes, opened.rows.blocks(seed), seed, library_of(features))

        def fit(name: str) -> FeatureBins:
            progress.report("binning {}", name)
            own = by_trend[trends[name]]
            feature = _used_rows(given.read(name), opened, name)
            own_codes = check_special(codes[name])
            if name in has_own_codes:
                _check_codes_apply(name, feature, own_codes)
            cells = make_cells(feature, opened.rows, own_codes, round_to)
            grouping = group_cells(cells.totals, cells.n_ordinary, cells.is_ordered, own)
            rule = cells.rule(grouping, name if named else None)
            if table.definitions or table.where:
                rule = replace(rule, definitions=table.definitions_for([name]), selection=table.where)
            return FeatureBins(name, rule, cells, grouping, own, study)

        n_rows = len(opened.used)
        work = WORK_PER_VALUE * n_rows * len(names) if n_rows >= LEAST_ROWS_FOR_THREADS else 0
        found = workers.map(fit, names, work)
    rule = FeatureRules(
        [feature.rule for feature in found],
        [feature.woe.reshape(feature.n_bins, -1) for feature in found],
        opened.classes,
        definitions=table.definitions_for(names),
        selection=table.where,
    )
    facts = [*opened.facts, ("Every bin has", f"{settings.min_share:.2%} of the rows, but for special codes")]
    by_name = dict(zip(names, found, strict=True))
    warn(opened.warnings)
    return BinnedFeatures(rule, roles if named else Roles(), opened.warnings, by_name, facts, study, counts)


def _roles(
    table: Columns, outcome: Any, weights: Any, columns: ColumnNames, categorical: ColumnNames
) -> Roles:
    time, status = outcome_columns(outcome)
    named = {OUTCOME: table.own_name(time), STATUS: table.own_name(status)}
    # To pass a lone column is to name it.
    chosen = columns or (table.columns if len(table.columns) == 1 else None)
    weights = table.own_name(weights) or weights
    if chosen:
        return resolve(table, {**named, FEATURE: chosen}, ANY_FEATURES, weights)
    return default_features(table, named, weights, _listed(table, categorical))


def _settings(opened: OpenedOutcome, min_share: float | None, max_bins: int | None) -> Settings:
    most = None if max_bins is None else min(whole_number("max_bins", max_bins, 1), MOST_INTERVALS)
    if min_share is not None:
        least = 0.0 if min_share == 0 else share("min_share", min_share)
        return Settings(opened.rows.family, least, 0.0, most_bins=most)
    n_rows = opened.weighting.effective_rows
    rows = max(5.0, min(0.04 * n_rows, 0.75 * math.sqrt(n_rows)))
    # A share of the weight could be a few heavy rows.
    effective = 0.0 if opened.weighting.are_counts else rows / 2
    return Settings(opened.rows.family, rows / n_rows, effective, most_bins=most)


def _checked_trend(monotone: Any) -> Any:
    if not isinstance(monotone, str | bool | None) or monotone not in ALLOWED_TRENDS:
        raise InputError(
            f"monotone must be 'auto', True, False or one of {listing(TRENDS)}, not {monotone!r}."
        )
    return monotone


def _with_trend(settings: Settings, monotone: Any) -> Settings:
    trends = ALLOWED_TRENDS[monotone]
    if settings.family.degrees > 1 and "free" not in trends:
        raise InputError(
            "More than two classes have no one trend. Choose a class with event=, or drop monotone."
        )
    return replace(settings, trends=trends if settings.family.degrees == 1 else ["free"])


def _by_feature(
    table: Columns, names: Sequence[str], given: Any, default: Any, option: str
) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        return dict.fromkeys(names, given)
    default = given.get(..., default)
    given = {name: value for name, value in given.items() if name is not ...}
    found = dict(zip(_listed(table, list(given)), given.values(), strict=True))
    if others := [name for name in found if name not in names]:
        raise InputError(f"{option} names {listing(others)}, which is not among the features.")
    return dict.fromkeys(names, default) | found


def _listed(table: Columns, names: Any) -> list[str]:
    """Columns are given by name, or by position."""
    listed = [] if names is None else [names] if isinstance(names, str | int) else list(names)
    by_position: dict[Any, str] = dict(enumerate(table.columns))
    return [table.find(str(name if table.has(str(name)) else by_position.get(name, name))) for name in listed]


def _check_codes_apply(name: str, feature: Measured | Categorical, codes: Sequence[Any]) -> None:
    if codes and isinstance(feature, Measured) and not numeric_codes(feature, codes):
        raise InputError(
            f"special gives {name!r} the codes {listing(list(map(str, codes)))}, but it holds "
            f"{feature.held.kind}s. Only numbers and labels can have codes, each of its own kind."
        )


def _used_rows(feature: Measured | Categorical, opened: OpenedOutcome, name: str) -> Measured | Categorical:
    column = feature.values if isinstance(feature, Measured) else feature.codes
    if len(column) != len(opened.used):
        raise InputError(
            f"The feature {name!r} has {len(column):,} rows, and the outcome {len(opened.used):,}."
        )
    if len(opened.rows.terms) == len(column):
        return feature
    if isinstance(feature, Measured):
        return feature._replace(values=feature.values[opened.used])
    return feature._replace(codes=feature.codes[opened.used])
