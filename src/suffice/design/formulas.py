"""An analysis's expressions on a run of rows, where a variation may put others in place of some columns."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suffice.core.errors import InputError
from suffice.core.expressions import Expression, narrowed


class Formulas:
    """Names are matched whatever their case, as everywhere in expressions."""

    def __init__(self, define: Mapping[str, str]) -> None:
        self._parsed: dict[str, Expression] = {}
        self.defined: dict[str, Expression] = {}
        for name, text in reversed(list(define.items())):
            self.defined[name.casefold()] = expression = self.parse(text)
            if later := [read for read in expression.columns if read.casefold() in self.defined]:
                raise InputError(f"{name!r} is defined by {later[0]!r}, which must be defined above it.")

    def parse(self, text: str) -> Expression:
        if text not in self._parsed:
            self._parsed[text] = Expression(text)
        return self._parsed[text]

    def reached(self, names: Iterable[str]) -> list[str]:
        """Return these names, and all that their definitions read in turn."""
        found = list(dict.fromkeys(names))
        for name in found:
            if definition := self.defined.get(name.casefold()):
                found += [read for read in definition.columns if read not in found]
        return found


class LazyColumns:
    """Computes each column when it is first asked for."""

    def __init__(self, formulas: Formulas, stored: Mapping[str, pl.Series], n_rows: int) -> None:
        self.formulas, self.n_rows = formulas, n_rows
        self._stored = stored
        self._known: dict[str, pl.Series] = {}

    def replacing(self, replace: Mapping[str, str]) -> "LazyColumns":
        """The replacements read the columns as they were. Whatever is defined from those is computed anew."""
        if not replace:
            return self
        rows = LazyColumns(self.formulas, self._stored, self.n_rows)
        rows._known = {name.casefold(): self.evaluate(text) for name, text in replace.items()}
        return rows

    def column(self, name: str) -> pl.Series:
        key = name.casefold()
        if key not in self._known and key in self.formulas.defined:
            self._known[key] = self.evaluate(self.formulas.defined[key].text)
        return self._known[key] if key in self._known else narrowed(self._stored[name])

    def evaluate(self, text: str) -> pl.Series:
        expression = self.formulas.parse(text)
        return expression.evaluate({name: self.column(name) for name in expression.columns}, self.n_rows)

    def passes(self, text: str) -> NDArray[np.bool_]:
        expression = self.formulas.parse(text)
        operands = {name: self.column(name) for name in expression.columns}
        return expression.select(operands, self.n_rows).to_numpy()
