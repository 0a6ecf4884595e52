"""`bin_features` on a million rows by 200 features: its time and its memory."""

import time

import numpy as np
import pandas as pd
from measuring import heading, peak_mib, show

import suffice


def make_table(n_rows, n_features):
    """Mostly continuous features, with counts, gaps and text among them. Every third affects the outcome."""
    rng = np.random.default_rng(0)
    columns, log_odds = {}, np.full(n_rows, -2.0)
    for j in range(n_features):
        values = rng.normal(size=n_rows)
        if j % 3 == 0:
            log_odds += 0.2 * (values if j % 2 else np.cos(2 * values))
        if j % 10 == 1:
            values = np.floor(np.exp(values))
        elif j % 10 == 2:
            values[rng.random(n_rows) < 0.1] = np.nan
        elif j % 20 == 3:
            labels = [f"level {k}" for k in range(40)]
            values = pd.Categorical.from_codes((5 * values + 20).clip(0, 39).astype(int), labels).astype(
                "str"
            )
        columns[f"x{j}"] = values
    return pd.DataFrame(columns, copy=False), rng.logistic(size=n_rows) < log_odds


def timed(call):
    began = time.perf_counter()
    answer = call()
    return round(time.perf_counter() - began, 1), answer


def scorecards(n_rows=1_000_000, n_features=200):
    table, outcome = make_table(n_rows, n_features)
    suffice.bin_features(table[:5000], outcome[:5000])  # loads the kernels
    fitting, bins = timed(lambda: suffice.bin_features(table, outcome))
    ranking, assigning = timed(bins.table)[0], timed(lambda: bins.assign(table))[0]
    own = table.memory_usage(deep=True).sum() / 2**20
    extra = peak_mib(lambda: suffice.bin_features(table, outcome))
    columns = (
        "Rows",
        "Features",
        "Fit, s",
        "Held-out gains, s",
        "Assigning, s",
        "Table, MiB",
        "Fit, more MiB",
    )
    heading("Bins of each feature against an outcome", *columns)
    show(f"{n_rows:,}", n_features, fitting, ranking, assigning, f"{own:,.0f}", f"{extra:,.0f}")
