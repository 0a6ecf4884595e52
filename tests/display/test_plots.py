"""Every plot is rendered, since Matplotlib finds bad text and bad limits only then."""

import io
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot

import suffice
from suffice.display import bin_plots
from suffice.display.bin_plots import draw_edges, draw_rows
from suffice.display.information_plots import (
    READINGS,
    draw_budget,
    draw_ellipses,
    draw_history,
    draw_spectrum,
)
from suffice.display.scales import stretch_for
from suffice.display.style import detached_figure
from suffice.display.template_plot import draw_templates

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::suffice.SufficeWarning")
NAMES = ["$x_$", "_hidden", "<script>"]


@pytest.fixture
def ax():
    return detached_figure().add_subplot()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def words(ax):
    """Render, and return the text as it is shown."""
    svg = io.StringIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg", dpi=30)
    return [node.text for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


def bars(ax):
    """Return each bar's left end, right end and height."""
    return np.array(
        [[*path.vertices[[0, 2], 0], path.vertices[1, 1]] for path in ax.collections[0].get_paths()]
    ).T


def plot_scores(scores, n_bins, ax):
    return suffice.fit_quantizer(scores, n_bins=n_bins).plot(scores, ax)


def test_two_scores_are_their_own_axes_and_each_bin_has_one_colour(ax, rng):
    scores = dict(zip(NAMES[:2], rng.normal(size=(2, 300)), strict=True))
    found = suffice.optimize_partition(scores, n_bins=5)
    assert found.plot(scores, ax) is ax
    assert {"score for $x_$", "score for _hidden"} <= set(words(ax))
    dots = ax.collections[0]
    np.testing.assert_allclose(np.asarray(dots.get_offsets()), np.column_stack(list(scores.values())))
    colours = np.unique(dots.get_facecolors(), axis=0, return_inverse=True)[1].ravel()
    assert len(set(zip(found.labels, colours, strict=True))) == len(set(colours)) == 5


@pytest.mark.parametrize(("columns", "y_label"), [(2, "rows per unit"), (3, "score_1"), (4, "mix led by")])
def test_yield_scores_lose_their_constant_direction(ax, rng, columns, y_label):
    plot_scores(rng.dirichlet(np.ones(columns), 500), 6, ax)
    assert ax.get_ylabel().startswith(y_label)


def test_the_projection_parts_the_bins_whatever_the_units(ax, rng):
    labels = rng.integers(0, 3, 600)
    scores = rng.normal(size=(600, 5)) * [1e6, 1e6, 1e6, 1e-3, 1e-3]
    scores[:, 3:] += np.array([[0.02, 0], [-0.02, 0.02], [0, -0.02]])[labels]
    means = np.array([scores[labels == k].mean(axis=0) for k in range(3)] + [[np.nan] * 5])
    bin_plots.draw_score_space(scores, labels, "abcde", means, np.diag(1 / scores.std(axis=0)), ax)
    points = np.asarray(ax.collections[0].get_offsets())
    centres = np.array([points[labels == k].mean(axis=0) for k in range(3)])
    assert np.array_equal(np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1), labels)


def test_many_rows_are_thinned_but_a_bin_of_one_row_stays(ax, rng):
    values, labels = rng.normal(size=(1_000_000, 2)), rng.integers(0, 1023, 1_000_000)
    values[7], labels[7] = 9, 1023
    points = draw_rows(values, labels, "xy", ax).collections[0].get_offsets()
    assert len(points) < 2 * bin_plots.MOST_POINTS
    assert np.isclose(points, 9).all(axis=1).any()
    assert any("of 1,000,000 rows in 1,024 bins" in text for text in words(ax))


def test_missing_features_get_a_strip_of_their_own(ax, rng):
    values = rng.random((200, 2))
    values[:50, 0], values[50, 1] = np.nan, np.inf
    points = draw_rows(values, np.arange(200) // 50, "xy", ax).collections[0].get_offsets()
    assert np.isfinite(points).all() and points[:50, 0].max() < points[50:, 0].min()
    assert "missing" in words(ax)


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("values", [[], [3.0], [3.0, 3.0], [np.nan, np.nan], [np.nan, 1.0]], ids=str)
def test_next_to_no_rows_still_draw(ax, values, columns):
    rows = np.repeat(np.array(values)[:, None], columns, axis=1)
    assert "x" in words(draw_rows(rows, np.arange(len(values)), "xy"[:columns], ax))


@pytest.mark.parametrize("kind", ["standard_normal", "standard_cauchy"])
def test_bars_end_at_the_edges_and_hold_all_the_signed_weight(ax, rng, kind):
    values, weights, edges = getattr(rng, kind)(5000), rng.normal(0.3, 1, 5000), np.array([-1, 0.123, 2])
    values[:10] = np.nan
    lefts, rights, heights = bars(draw_edges(values, weights, edges, "$x_$", ax))
    drawn = np.bincount(np.digitize((lefts + rights) / 2, edges), heights * (rights - lefts))
    np.testing.assert_allclose(drawn, np.bincount(np.digitize(values[10:], edges), weights[10:]))
    assert ax.get_ylim()[0] <= heights.min() < 0
    assert (ax.get_xscale() == "linear") == (kind == "standard_normal")
    assert {"$x_$", "Not drawn: 10 with no finite value."} <= set(words(ax))


def test_few_distinct_values_get_a_bar_each(ax):
    lefts, rights, heights = bars(
        draw_edges(np.repeat([0.0, 1, 5], [4, 2, 9]), None, np.array([0.5]), "n", ax)
    )
    np.testing.assert_allclose([(lefts + rights) / 2, heights], [[0, 1, 5], [4, 2, 9]], atol=1e-12)


def test_weights_must_match_the_values(ax):
    with pytest.raises(suffice.InputError, match="weights has 2 rows, but values has 3"):
        draw_edges(np.ones(3), np.ones(2), np.array([0.5]), "x", ax)


def test_a_sentinel_does_not_squeeze_a_core_far_from_zero(rng):
    values = np.append(rng.normal(1000, 1, 999), -999)
    low, left, right, high = stretch_for(values).forward(np.array([-999, 998, 1002, values.max()]))
    assert (right - left) / (high - low) > 0.2


@pytest.mark.parametrize("rank", [1, 3, 40])
def test_the_spectrum_has_a_bar_for_each_direction(ax, rank):
    shares = np.linspace(0, 0.9, rank)
    draw_spectrum(shares, (NAMES * 14)[:rank], ax)
    assert [bar.get_width() for bar in ax.patches] == shares.tolist()
    assert ("$x_$" in words(ax)) == (rank < 40)


def test_ellipses_lie_at_one_sigma_in_any_units(ax):
    before = np.array([[1e-12, -0.8], [-0.8, 1e12]])
    draw_ellipses(before, 2 * before, NAMES[:2], ax)
    for patch, covariance in zip(ax.patches, (before, 2 * before), strict=True):
        points = patch.get_xy()
        np.testing.assert_allclose((points @ np.linalg.inv(covariance) * points).sum(axis=1), 1)
    assert "shift in $x_$" in words(ax)


@pytest.mark.parametrize(
    ("variances", "blind"), [((np.inf, 2), "a"), ((2, np.inf), "b"), ((np.inf,) * 2, "a or b")]
)
def test_an_infinite_variance_is_named(ax, variances, blind):
    after = np.where(np.eye(2), np.diag(variances), np.nan)
    assert f"The bins cannot measure {blind}." in words(draw_ellipses(np.eye(2), after, "ab", ax))


@pytest.mark.parametrize("history", [[-0.5], [-3.0, -1.0, -0.5]])
def test_a_history_of_any_length_is_visible_on_new_axes(history):
    ax = draw_history(np.array(history))
    pyplot.close(ax.figure)
    assert ax.lines[0].get_ydata().tolist() == history and ax.lines[0].get_marker() == "o"


@pytest.mark.parametrize("kind", READINGS)
def test_only_a_corner_gets_a_solid_mark(ax, kind):
    counts = np.arange(1, 9)
    training = 1 - 1 / counts**2
    held = np.where(counts < 5, training - 0.01, np.nan)
    draw_budget(counts, training, held, held[:, None] + [-0.01, 0.01], 6, kind, 0.97, ax)
    mark = ax.lines[-1]
    assert mark.get_xydata().tolist() == [[6, training[5]]]
    assert (mark.get_markerfacecolor() != "none") == (kind == "corner")
    assert "target, 97%" in words(ax)


def test_a_smooth_budget_shows_no_elbow(ax, rng):
    suffice.choose_n_bins(rng.normal(size=4000), max_bins=16).plot(ax)
    assert "Returns diminish smoothly: no count is natural." in words(ax)
    x, y = (ax.transData + ax.transAxes.inverted()).transform(ax.lines[0].get_xydata()).T
    assert np.abs(y - np.interp(x, x[[0, -1]], y[[0, -1]])).max() < 0.08


@pytest.mark.parametrize("training", [[1.0], [0.0, 0.7, 1.0]])
def test_a_budget_without_held_out_rows_says_so(ax, training):
    counts = np.arange(1, len(training) + 1)
    draw_budget(counts, np.array(training), None, None, len(training), "corner", None, ax)
    assert {"There are too few rows to hold any out.", "100%"} <= set(words(ax))


def test_templates_stack_backgrounds_and_show_every_name(ax):
    yields = np.array([[1.0, 5], [900, 20], [30, -2]])
    draw_templates(NAMES, ["$x_$"], yields, np.abs(yields), ax)
    assert set(NAMES) <= set(words(ax))
    small, large, error = (patch.get_data() for patch in ax.patches[:3])
    assert (small.values.tolist(), large.values.tolist()) == ([30, -2], [930, 20])
    np.testing.assert_allclose(error.values, [930 + 930**0.5, 18 + 22**0.5])
    assert ax.get_ylim()[0] <= -2


@pytest.mark.parametrize("n_signals", [1, 12])
def test_templates_of_many_processes_lose_no_yield(ax, n_signals):
    names, yields = [f"p{j}" for j in range(12)], np.arange(1.0, 13)[:, None]
    draw_templates(names, names[:n_signals], yields, 0 * yields, ax)
    assert max(patch.get_data().values[0] for patch in ax.patches) == (77 if n_signals == 1 else 12)
    assert ("5 others" in words(ax)) == (n_signals == 1)
