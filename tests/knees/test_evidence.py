"""The evidence, against dense matrices and numerical integration."""

import numpy as np
import pytest
from knees.curve_helpers import corner
from scipy import integrate, stats

from suffice.knees import priors
from suffice.knees.evidence import Regression
from suffice.knees.noise import noise_families
from suffice.knees.pooling import pool
from suffice.knees.scatter import student_quantile
from suffice.knees.shapes import all_shapes

WIDE = 300.0  # a normal prior this wide is flat where it matters


def covariances(size):
    """Independent noise, the first correlated model and the pure walk, from the formulas in noise.py."""
    steps = np.diff(np.eye(size), axis=0)
    frequency = steps.T @ steps + (0.3 / size) ** 2 * np.eye(size)
    return {
        0: np.eye(size),
        1: np.linalg.inv(np.eye(size) + 0.7**2 * frequency),
        11: np.eye(size) + 100 * np.linalg.eigvalsh(frequency)[-1] * np.linalg.inv(frequency),
    }


def slow_evidence(y, columns, covariance):
    """Integrate the normal density of y over the noise level, with the coefficients' prior inside it."""

    def log_density(log_sd):
        total = np.exp(2 * log_sd) * covariance + WIDE**2 * columns.T @ columns
        return -(y @ np.linalg.solve(total, y) + np.linalg.slogdet(2 * np.pi * total)[1]) / 2

    grid = np.linspace(-9, 1, 300)
    logs = np.array([log_density(log_sd) for log_sd in grid])
    integral = logs.max() + np.log(
        integrate.trapezoid(np.exp(logs - logs.max()), grid) / priors.NOISE_E_FOLDS
    )
    return integral + len(columns) * np.log(priors.COEFFICIENT_DENSITY * WIDE * np.sqrt(2 * np.pi))


@pytest.mark.parametrize("model", [0, 1, 11])
@pytest.mark.parametrize("size", [12, 23])
def test_the_closed_form_is_the_integral(size, model):
    x = np.linspace(0, 1, size)
    y = corner(x, 0.35, 0.05)
    groups = pool(x, y)
    noise = noise_families(groups)[0]
    covariance, chance = covariances(size)[model], np.log(noise.modes.prior[model])
    line = np.array([np.ones(size), x])

    regression = Regression(groups, noise)
    assert regression.log_evidence[model] == pytest.approx(
        slow_evidence(y, line, covariance) + chance, abs=0.01
    )

    dictionary = all_shapes(groups)
    found = regression.with_each(dictionary)
    for shape in (1, 130, 200):
        columns = np.vstack([line, dictionary.values[shape]])
        expected = slow_evidence(y, columns, covariance) + chance
        assert Regression(groups, noise, columns[2:]).log_evidence[model] == pytest.approx(expected, abs=0.01)
        # The closed form also caps each shape's gain where its height is barely known.
        capped = -np.log1p(2 * found.error[shape, model] ** 2) / 2
        if np.isfinite(found.log_posterior[shape, model]):
            expected += np.log(dictionary.prior[shape]) + capped
            assert found.log_posterior[shape, model] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("freedom", [1, 2, 5, 40, 10**6])
@pytest.mark.parametrize("level", [0.75, 0.95, 0.9995])
def test_students_quantiles(level, freedom):
    assert student_quantile(level, freedom) == pytest.approx(stats.t.ppf(level, freedom), rel=1e-3)
