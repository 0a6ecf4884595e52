"""One rule of edges for each of several features, with each bin's weight of evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from suffice.core.arrays import Floats, Labels, Names
from suffice.core.checks import one_of
from suffice.core.errors import InputError
from suffice.core.workers import Workers
from suffice.display.summary import Grid, Summary
from suffice.rules import saved
from suffice.rules.base import Rule
from suffice.rules.edges import EdgeRule
from suffice.rules.export import cpp, sql

Encoding = Literal["ordinal", "woe"]
WORK_PER_VALUE = 100


@dataclass(frozen=True, repr=False, eq=False)
class FeatureRules(Rule):
    """Bins each feature on its own, so that a row gets one bin for each. `bin_features` makes it.

    Parameters
    ----------
    rules : sequence of EdgeRule
    woe : sequence of arrays, each [bins, outputs]
        Each bin's weight of evidence. There is one output, or one for each of `classes`.
    classes : sequence of str
        The outcome's classes, if there are more than two.
    definitions, selection : optional
        The expressions that derive some features, and the condition that chose the rows.

    Examples
    --------
    >>> age, debt = EdgeRule([30], ["age"]), EdgeRule([1000], ["debt"])
    >>> rules = FeatureRules([age, debt], [[[0.4], [-0.2]], [[-0.1], [0.9]]])
    >>> rules.transform({"age": [25, 40], "debt": [0, 5000]}).tolist()
    [[0.4, -0.1], [-0.2, 0.9]]
    """

    rules: Sequence[EdgeRule]
    woe: Sequence[Floats]
    classes: Sequence[str] = ()
    names: Names = field(init=False)

    kind = "features"

    def __post_init__(self) -> None:
        is_list = isinstance(self.rules, list | tuple) and self.rules
        if not is_list or not all(isinstance(rule, EdgeRule) for rule in self.rules):
            raise InputError("rules must be a list of one EdgeRule for each feature.")
        names = [name for rule in self.rules for name in rule.names or ()]
        self.store(rules=tuple(self.rules), names=names or None, types=[rule.types[0] for rule in self.rules])
        self.check_inputs(len(self.rules))
        self.store(classes=saved.texts(self.classes, "classes"))
        if not isinstance(self.woe, list | tuple) or len(self.woe) != len(self.rules):
            raise InputError("woe must hold one array for each feature.")
        pairs = zip(self.rules, self.woe, strict=True)
        width = len(self.classes) or 1
        self.store(woe=tuple(saved.numbers(woe, "woe", rule.n_bins, width) for rule, woe in pairs))

    def content(self) -> dict[str, Any]:
        pairs = zip(self.rules, self.woe, strict=True)
        features = [{**rule.content(), "woe": woe.tolist()} for rule, woe in pairs]
        return {"features": features, "classes": list(self.classes)}

    @classmethod
    def from_content(cls, content: Any, **shared: Any) -> Self:
        listed, classes = saved.entries(content, "features", "classes")
        names, types = shared.pop("names"), shared.pop("types")
        keys = ("edges", "missing_bin", "special")
        features = saved.records(listed, "features", *keys, "woe")
        if len(features) != len(types):
            raise InputError("features must have one entry for each input.")
        rules = [
            EdgeRule.from_content(
                dict(zip(keys, entries, strict=False)), names=names and [names[j]], types=[types[j]]
            )
            for j, entries in enumerate(features)
        ]
        return cls(rules, [entries[-1] for entries in features], classes, **shared)

    @property
    def n_bins(self) -> int:
        """The most that any one feature has."""
        return max(rule.n_bins for rule in self.rules)

    @property
    def may_be_missing(self) -> list[int]:
        return [j for j, rule in enumerate(self.rules) if rule.missing_bin is not None]

    def output_names(self, name: str) -> list[str]:
        return [f"{feature}_{name}" for feature in self.column_names()]

    def woe_names(self, features: Sequence[str]) -> list[str]:
        """Name the columns of weights of evidence after these names of the features."""
        endings = [f"_{name}" for name in self.classes] or [""]
        return [feature + ending for feature in features for ending in endings]

    def label(self, values: Floats, workers: Workers) -> Labels:
        labels = [rule.label(values[:, j : j + 1], workers) for j, rule in enumerate(self.rules)]
        return np.column_stack(labels)

    def transform(self, data: Any, encode: Encoding = "woe", *, n_threads: int | None = None) -> Any:
        """Replace each feature by its bin's weight of evidence, or by the bin's number.

        Parameters
        ----------
        data : array, data frame or mapping
            Named columns are matched by name, and others are taken in order.
        encode : "woe" or "ordinal"
        n_threads : int, optional

        Returns
        -------
        array, [rows, features]
            With more than two classes, "woe" gives each feature a column for each class.
        """
        one_of("encode", encode, ["woe", "ordinal"])
        columns = self.find_columns(data)
        width = (len(self.classes) or 1) if encode == "woe" else 1
        # Feature by feature, so that a large table is never copied whole.
        found = np.empty((len(columns), width, len(columns[0])), np.float64 if encode == "woe" else np.int32)

        def fill(j: int) -> None:
            labels = self.rules[j].label(self.rules[j].encode([columns[j]]), Workers(1))
            if len(labels) != found.shape[2]:
                raise InputError("The columns of the data differ in length.")
            found[j] = self.woe[j][labels].T if encode == "woe" else labels

        with Workers(n_threads) as workers:
            workers.map(fill, range(len(columns)), WORK_PER_VALUE * found.size)
        return found.reshape(len(columns) * width, -1).T

    def to_sql(
        self, *, dialect: str = "standard", columns: Sequence[str] | None = None, encode: Encoding = "ordinal"
    ) -> str:
        """Return a list for SELECT, with an expression named FEATURE_bin or FEATURE_woe for each feature.

        Parameters
        ----------
        dialect : "standard", "snowflake", "mysql", "spark" or "bigquery"
            How names and labels are quoted. SQLite, DuckDB and PostgreSQL follow the standard.
        columns : sequence of str, optional
            The database's names for the inputs, if they are not the rule's.
        encode : "ordinal" or "woe"
        """
        writer = self.sql_writer(dialect, columns)
        if encode == "woe":
            aliases = self.woe_names([f"{name}_woe" for name in writer.names])
        else:
            aliases = [f"{name}_bin" for name in writer.names]
        expressions = [
            writer.only(j).cases(rule.cases(), rule.may_be_missing, [sql.number(value) for value in results])
            for j, rule, results in self._outputs(encode)
        ]
        named = (f"{text} AS {writer.name(alias)}" for text, alias in zip(expressions, aliases, strict=True))
        return sql.comments(self.notes()) + ",\n".join(named)

    def to_cpp(self, name: str = "assign_bin", *, encode: Encoding = "ordinal") -> str:
        """Return a C++17 header whose function gives a `std::array` with an entry for each feature.

        Parameters
        ----------
        name : str
            The function's name.
        encode : "ordinal" or "woe"
        """
        entry, refusal = ("double", 'std::nan("")') if encode == "woe" else ("int", "-1")
        outputs = list(self._outputs(encode))
        returns = f"std::array<{entry}, {len(outputs)}>"
        statements = [f"{returns} found;"]
        for place, (j, rule, values) in enumerate(outputs):
            results = [repr(value) for value in values]
            own = cpp.case_statements(rule.cases(), rule.types, rule.may_be_missing, j, results, refusal)
            statements += [f"found[{place}] = [&]() -> {entry} {{", *cpp.indented(own), "}();"]
        meaning = "weight of evidence, or NaN" if encode == "woe" else "bin, from 0, or -1"
        function = cpp.Function(
            [*statements, "return found;"], returns, f"Returns each feature's {meaning} if it is refused."
        )
        return cpp.header(name, self.column_names(), self.types, self.notes(), function)

    def summary(self) -> Summary:
        rows = [
            [name, number, condition]
            for name, rule in zip(self.column_names(), self.rules, strict=True)
            for number, condition in enumerate(rule.conditions())
        ]
        grid = Grid("Conditions", ["feature", "bin", "holds"], rows)
        return Summary("A rule that bins each feature on its own.", self.origin_facts(), [grid])

    def _outputs(self, encode: Encoding) -> Iterator[tuple[int, EdgeRule, list[float]]]:
        """Yield each output's feature, its rule, and each bin's value if that is not its number."""
        one_of("encode", encode, ["woe", "ordinal"])
        for j, rule in enumerate(self.rules):
            for values in self.woe[j].T.tolist() if encode == "woe" else [[]]:
                yield j, rule, values
