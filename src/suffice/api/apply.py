"""A rule applied to every row of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from suffice.core.files import PathLike
from suffice.core.roles import FEATURE, FEATURES, resolve
from suffice.core.workers import Workers
from suffice.rules.base import Rule
from suffice.tables import Table, write_with_column


def apply_rule(
    rule: Rule, table: Table, output: PathLike, name: str, columns: Sequence[str] | None
) -> tuple[list[str], list[int]]:
    """Write the table with a column of bins. Return the columns that were read, and the rows in each bin."""
    chosen = list(resolve(table, {FEATURE: columns or rule.names}, FEATURES, False).of(FEATURE))
    rule.check_width(len(chosen))
    counts = np.zeros(rule.n_bins, np.int64)
    with Workers() as workers:

        def label(values: Any) -> Any:
            labels = rule.label(values, workers)
            np.add(counts, np.bincount(labels, minlength=len(counts)), out=counts)
            return labels

        write_with_column(
            table, output, name, chosen, label, missing=[chosen[j] for j in rule.may_be_missing]
        )
    return chosen, counts.tolist()
