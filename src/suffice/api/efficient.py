"""What is left of a parameter's score once the nuisances have imitated what they can."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from suffice.api.running import running
from suffice.binning.criteria import Parameter, Prior, ProfiledDOptimality
from suffice.binning.space import make_space
from suffice.core.score_table import ScoreTable
from suffice.inputs.dataset import in_memory
from suffice.inputs.scores import open_scores
from suffice.inputs.tables import ColumnNames


def efficient_scores(
    scores: Any,
    *,
    interest: Parameter | Sequence[Parameter],
    weights: Any = None,
    prior: Prior = None,
    columns: ColumnNames = None,
) -> ScoreTable:
    """Return each row's scores for some parameters, less their regression on the other parameters' scores.

    With I the full information plus the prior, that is `s_i − I_in I_nn⁻¹ s_n` for the interest i and the
    nuisances n. Without a prior, its information is the profiled information.

    Parameters
    ----------
    scores : array, data frame, paths or opened table
        `[rows, parameters]`: gradients of each event's log likelihood.
    interest : name, position, or a sequence of them
        The parameters to measure while the others float.
    weights : array, column name or False, optional
        They may be signed.
    prior : matrix or mapping, optional
        Information from elsewhere, or its diagonal by name.
    columns : names, optional
        The columns that are scores. By default, all numeric ones but weights and identifiers.

    Returns
    -------
    ScoreTable
        One column for each parameter of interest, with the rows' weights.

    Examples
    --------
    >>> import suffice as sf
    >>> scores = {"mu": [2.0, 0.5, -1.0], "background": [1.0, 1.0, 1.0]}
    >>> sf.efficient_scores(scores, interest="mu").values.round(9).tolist()
    [[1.5], [0.0], [-1.5]]
    """
    source = in_memory(open_scores(scores, weights, columns), "efficient_scores")
    with running(None) as workers:
        space = make_space(source, ProfiledDOptimality(interest, prior), workers)
    goal = space.goal
    information = space.moments.information + (0.0 if goal.prior is None else goal.prior)
    # The nuisances' rows of the whitening are orthonormal under I per unit weight, and skip redundant ones.
    basis = space.coords.whitening[: space.coords.n_nuisance]
    regression = basis.T @ basis @ information[:, goal.interest] * space.coords.per_weight
    values = source.scores @ (np.eye(source.n_columns)[:, goal.interest] - regression)
    names = tuple(space.names[j] for j in goal.interest)
    return ScoreTable(values, names, source.weights if len(source.weights) else None, source.estimated_by)
