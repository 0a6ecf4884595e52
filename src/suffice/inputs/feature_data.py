"""What fits of edges and cuts are given: features, with scores or an observed outcome."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from suffice.core.arrays import Names
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError
from suffice.core.roles import (
    ANY_FEATURES,
    FEATURE,
    FEATURES,
    OUTCOME,
    SCORE,
    SCORES,
    WEIGHT,
    Named,
    Purpose,
    Roles,
    resolve,
)
from suffice.core.score_table import ScoreTable
from suffice.inputs.dataset import Dataset, given_weights, located, table_dataset
from suffice.inputs.scores import open_scores
from suffice.inputs.tables import ColumnNames, as_names, check_all_taken, is_paths, open_columns
from suffice.rules.inputs import FLAG, NUMBER, InputType


@dataclass(frozen=True)
class FeatureData:
    """The scores are columns of the features' table, or come from another, or are those of an outcome."""

    features: Any
    scores: Any = None
    outcome: Any = None
    classes: bool | None = None
    weights: Any = None
    columns: ColumnNames = None
    on_cluster: bool = False
    # Rows for validation are read as the training rows were.
    score_names: Names = None
    types: Sequence[InputType] = ()

    def open(self, what: str) -> Dataset:
        if self.outcome is not None and self.scores is not None:
            raise InputError("Pass scores or an outcome, not both.")
        if self.outcome is None and self.classes is not None:
            raise InputError("classes says what an outcome holds, so it needs outcome.")
        table = open_columns(self.features, what)
        if table is None:
            dataset = self._from_array(what)
            check_all_taken(as_names(self.columns), dataset.n_features, what)
            return dataset
        if self.outcome is not None:
            return self._with_outcome(table)
        if _are_columns(self.scores, table):
            return self._with_own_scores(table, as_names(self.scores))
        # One table given twice, with no features named, is cut on its own scores.
        if self.scores is None or (_is_same(self.scores, self.features) and as_names(self.columns)):
            return self._with_own_scores(table, self.score_names)
        return self._with_other_scores(table)

    def open_validation(self, training: Dataset, what: str, given: Any) -> Dataset:
        """Open other rows, whose columns have the roles that they have in training."""
        is_tuple = isinstance(given, tuple) and (len(given) in (2, 3) or not is_paths(given))
        if is_tuple and len(given) not in (2, 3):
            raise InputError(
                f"validation must be ({what}, scores), ({what}, scores, weights), a table with the same "
                "columns, or a share such as 0.25."
            )
        features, *rest = given if is_tuple else [given]
        other = replace(
            self,
            features=features,
            weights=rest[1] if len(rest) > 1 else training.roles.one(WEIGHT),
            columns=training.feature_names,
            score_names=training.source.names,
            types=training.feature_types,
        )
        if self.outcome is None:
            return replace(other, scores=rest[0] if rest else None).open(what)
        if not rest and not isinstance(self.outcome, str):
            raise InputError(f"validation needs its own outcomes: pass ({what}, outcome).")
        rows = replace(other, outcome=rest[0] if rest else self.outcome).open(what)
        if _classes(rows) != _classes(training):
            raise InputError("The validation rows must have the same classes as the training rows.")
        return rows

    def _from_array(self, what: str) -> Dataset:
        if self.outcome is None and self.scores is None:
            raise InputError(f"{what} has no named columns, so pass the scores, or an outcome.")
        if self.outcome is None:
            return open_scores(self.scores, self.weights, self.score_names, beside=self.features)
        if isinstance(self.outcome, str) or isinstance(self.weights, str):
            raise InputError(f"{what} has no named columns, so pass the outcome and any weights as arrays.")
        return open_scores(self._outcome_scores(self.outcome, self.weights), beside=self.features)

    def _with_outcome(self, table: Columns) -> Dataset:
        from suffice.inputs.features import joint_features

        named_outcome = {OUTCOME: table.own_name(self.outcome)}
        if as_names(self.columns):
            roles = self._roles(table, named_outcome, self.weights)
        else:
            roles = joint_features(table, named_outcome, table.own_name(self.weights) or self.weights)
        table = table.together(roles.in_use())
        outcome, weights = self.outcome, self.weights
        if named := roles.of(OUTCOME):
            outcome = table.read(named, labels=named if self.classes else ())
        if named := roles.of(WEIGHT):
            weights = table.matrix(named)
        values, types = self._values(table, roles.of(FEATURE))
        dataset = open_scores(self._outcome_scores(outcome, weights), beside=values)
        return replace(located(dataset, table), roles=roles, feature_types=types)

    def _with_own_scores(self, table: Columns, scores: Names) -> Dataset:
        if not as_names(self.columns) and not scores:
            raise InputError(
                f"Say which columns of {table.name} the rule may read with columns=, or pass the scores."
            )
        # Beside scores, text is more often a sample's name than a feature, so it counts only if named.
        features = as_names(self.columns) or self._roles(table, {SCORE: scores}, self.weights, FEATURES).of(
            FEATURE
        )
        weights = table.own_name(self.weights) or self.weights
        roles = resolve(table, {SCORE: scores, FEATURE: features}, SCORES, weights)
        if self._are_numbers(table, roles.of(FEATURE)):
            dataset = table_dataset(table, roles, weights, None, self.on_cluster)
            return replace(dataset, feature_types=_plain_types(table, roles.of(FEATURE)))
        table = table.together(roles.in_use())
        values, types = self._values(table, roles.of(FEATURE))
        return replace(table_dataset(table, roles, weights, values), feature_types=types)

    def _with_other_scores(self, table: Columns) -> Dataset:
        scores, weights = self.scores, self.weights
        if isinstance(scores, ScoreTable):
            weights = scores.weights if weights is None else weights
        else:
            scores = open_columns(scores, "scores") or scores
        name = weights if isinstance(weights, str) else None
        is_with_scores = name is not None and isinstance(scores, Columns) and scores.has(name)
        is_absent = is_with_scores and not table.has(str(name))
        roles = self._roles(table, {}, False if is_absent else weights)
        if name is not None and not is_with_scores:
            weights = table.select(roles.of(WEIGHT))
        values, types = self._values(table, roles.of(FEATURE))
        dataset = open_scores(scores, weights, self.score_names, beside=values)
        return replace(dataset, roles=dataset.roles.joined(roles), table=table, feature_types=types)

    def _roles(self, table: Columns, named: Named, weights: Any, purpose: Purpose = ANY_FEATURES) -> Roles:
        features = as_names(self.columns)
        return resolve(table, {**named, FEATURE: features}, purpose, table.own_name(weights) or weights)

    def _values(self, table: Columns, names: Sequence[str]) -> tuple[Any, Sequence[InputType]]:
        """Return the features as numbers, with their types. Text and dates are read whole."""
        if self._are_numbers(table, names):
            with suppress(InputError):  # which may be at labels that are mostly numerals
                return table.select(names), _plain_types(table, names)
        from suffice.inputs.features import encode_features

        return encode_features(table.together(names), names, self.types)

    def _are_numbers(self, table: Columns, names: Sequence[str]) -> bool:
        were_numbers = all(held in (NUMBER, FLAG) for held in self.types)
        return were_numbers and not {Kind.TEXT, Kind.DATE} & set(table.kinds(names))

    def _outcome_scores(self, outcome: Any, weights: Any) -> ScoreTable:
        from suffice.scores.outcome import outcome_scores

        return outcome_scores(outcome, given_weights(weights), classes=self.classes)


def _plain_types(table: Columns, names: Sequence[str]) -> Sequence[InputType]:
    types = tuple(FLAG if kind is Kind.FLAG else NUMBER for kind in table.kinds(names))
    return types if FLAG in types else ()


def _is_same(first: Any, second: Any) -> bool:
    return first is second or (is_paths(first) and is_paths(second) and first == second)


def _are_columns(given: Any, table: Columns) -> bool:
    """Tell the names of columns from paths. One that is known makes them all names, so a slip is named."""
    items = [given] if isinstance(given, str) else given if isinstance(given, list | tuple) else []
    return bool(items) and all(isinstance(item, str) for item in items) and any(map(table.has, items))


def _classes(dataset: Dataset) -> list[str]:
    """Scores of classes are named "outcome=class"."""
    return [name.partition("=")[2] for name in dataset.source.names or ()]
