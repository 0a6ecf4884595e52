"""Time `bin_features` on a large table, and measure its memory.

python benchmarks/outcomes.py                 # a million rows by 200 features
python benchmarks/outcomes.py 100000 50
"""

import argparse
import time

import numpy as np
import pandas as pd
from measuring import peak_mib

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


def timed(title, call):
    began, processor = time.perf_counter(), time.process_time()
    answer = call()
    print(f"{title:24}{time.perf_counter() - began:7.2f} s  ({time.process_time() - processor:.2f} s busy)")
    return answer


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="?", type=int, default=1_000_000)
    parser.add_argument("features", nargs="?", type=int, default=200)
    size = parser.parse_args()
    table, outcome = make_table(size.rows, size.features)
    suffice.bin_features(table[:5000], outcome[:5000])  # loads the kernels
    bins = timed("bin_features", lambda: suffice.bin_features(table, outcome))
    timed("held-out gains", bins.table)
    timed("bins of every row", lambda: bins.assign(table))
    own = table.memory_usage(deep=True).sum() / 2**20
    extra = peak_mib(lambda: suffice.bin_features(table, outcome))
    print(f"The table holds {own:,.0f} MiB, and the fit {extra:,.0f} more: {1 + extra / own:.2f} times.")
