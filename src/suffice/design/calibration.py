"""From a classifier's outputs to each process's share of the expected yield.

Outputs reflect the priors that they were trained with, and are often too sure of themselves. A small
logistic regression on the labels mends both, and has too few parameters to chase their noise.
"""

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.rules.classifier import share_terms
from suffice.rules.network import softmax

PENALTY = 10.0  # on the squared coefficients, against a loss summed over events
MOST_ROWS = 48_000


def calibrate(outputs: Floats, codes: Labels, weights: Floats) -> Floats:
    """Return the coefficients on `share_terms` of `outputs`, which is `[processes, events]`."""
    from scipy.optimize import minimize

    n_processes = len(outputs)
    most = MOST_ROWS // n_processes
    members = (np.flatnonzero((codes == code) & (weights != 0)) for code in range(n_processes))
    rows = np.concatenate([own[:: len(own) // most + 1] for own in members])
    terms = share_terms(outputs[:, rows])
    own, sizes = codes[rows], np.abs(weights[rows])
    balanced = sizes / np.bincount(own, sizes)[own] / n_processes
    truth = own == np.arange(n_processes)[:, None]
    ridge = np.r_[np.full(2 * n_processes, PENALTY / len(codes)), 0.0]
    # In these coordinates the loss is nearly round, so a few dozen steps reach its minimum.
    basis = np.linalg.inv(np.linalg.cholesky((terms * balanced) @ terms.T / n_processes + np.diag(ridge)))

    def loss(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat.reshape(n_processes, -1) @ basis
        chances = softmax(coefficients @ terms)
        logs = np.log((chances * truth).sum(axis=0) + 1e-300)
        value = np.sum(ridge * coefficients**2) / 2 - balanced @ logs
        gradient = ((chances - truth) * balanced) @ terms.T + ridge * coefficients
        return float(value), (gradient @ basis.T).ravel()

    found = minimize(
        loss, np.zeros(n_processes * len(terms)), jac=True, method="L-BFGS-B", options={"ftol": 1e-5}
    )
    calibration: Floats = found.x.reshape(n_processes, -1) @ basis
    yields = np.maximum(np.bincount(codes, weights), 1e-3 * np.bincount(codes, np.abs(weights)))
    calibration[:, -1] += np.log(yields / yields.sum())
    return calibration
