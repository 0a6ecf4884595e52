"""Merging the fine histograms of each process."""

import itertools

import hist
import numpy as np
import pytest

from suffice import InputError, SufficeWarning, merge_histograms

X = np.linspace(0, 1, 14)
PRIORS = {"top": 0.1, "zz": 0.3}


def fine(seed):
    rng = np.random.default_rng(seed)
    rows = np.array([8 * np.exp(-20 * (X - 0.7) ** 2), 300 * np.exp(-5 * X), 3 + 9 * X]) * rng.uniform(
        0.7, 1.3, (3, 14)
    )
    return {
        name: (row, share * row)
        for name, row, share in zip(("s", "top", "zz"), rows, (0.01, 2, 1), strict=True)
    }


def error(histograms, firsts, floor):
    yields, variances = np.add.reduceat(np.array(list(histograms.values())), firsts, axis=-1).transpose(
        1, 0, 2
    )
    if (yields[1:].sum(0) ** 2 < floor * variances[1:].sum(0)).any():
        return np.inf
    information = yields / (yields + variances).sum(0) @ yields.T + np.diag([0, 0.1**-2, 0.3**-2])
    return np.linalg.inv(information)[0, 0] ** 0.5


@pytest.mark.parametrize(
    ("seed", "n_bins", "floor"), [(0, 3, 0), (1, 5, 0), (2, 4, 10), (3, 6, 25), (4, 5, 40)]
)
def test_the_best_of_all_merges_is_found(seed, n_bins, floor):
    histograms = fine(seed)
    best = min(
        error(histograms, [0, *cut], floor) for cut in itertools.combinations(range(1, 14), n_bins - 1)
    )
    merged = merge_histograms(histograms, signal="s", n_bins=n_bins, priors=PRIORS, min_effective_rows=floor)
    assert error(histograms, merged.all_edges[:-1].astype(int), floor) == pytest.approx(best)
    assert merged.sigma == pytest.approx(best, rel=1e-3)
    assert merged.before.sigma == pytest.approx(error(histograms, np.arange(14), 0), rel=1e-3)


def test_the_floors_are_blamed_for_what_they_cost():
    background = np.array([900, 300, 100, 30, 3, 0.5])
    histograms = {"s": ([0, 0, 0, 0.1, 1, 6], np.zeros(6)), "b": (background, 0.5 * background)}
    with pytest.warns(SufficeWarning, match="floors on each bin's background make"):
        merged = merge_histograms(histograms, signal="s", n_bins="auto", priors={"b": 0.1})
    assert merged.floor_cost["limit"] == pytest.approx(merged.limit / merged.before.limit - 1, abs=0.05)
    assert merged.floor_cost["limit"] > 1 and "floors" in merged.limited_by
    assert "before" in repr(merged) and merged.to_dict()["before"]["limit"] == merged.before.limit


def test_every_export_of_templates_is_offered(tmp_path):
    merged = merge_histograms(fine(0), signal="s", n_bins=3, priors=PRIORS)
    merged.save_pyhf(tmp_path / "fit.json")
    merged.save_combine(tmp_path / "card.txt")
    merged.save_histograms(tmp_path / "all.root")
    assert {path.name for path in tmp_path.iterdir()} == {
        "fit.json",
        "card.txt",
        "card.shapes.root",
        "all.root",
    }


def test_what_the_flow_bins_add_is_shown_and_can_be_left_out():
    rng = np.random.default_rng(0)
    values = {"s": rng.beta(4, 1, 2000), "b": rng.beta(1, 4, 20000)}

    def merged(extra, **options):
        filled = {
            name: hist.Hist.new.Reg(20, 0, 1)
            .Weight()
            .fill(np.r_[own, extra if name == "b" else []], weight=0.02)
            for name, own in values.items()
        }
        return merge_histograms(filled, signal="s", n_bins=4, priors={"b": 0.1}, **options)

    with pytest.warns(SufficeWarning, match="flow bins hold 20% of 'b'"):
        spoiled = merged([np.nan] * 5000)
    assert spoiled.flow == {"b": (0, pytest.approx(100))} and "overflow" in repr(spoiled)
    assert merged([np.nan] * 5000, flow=False).sigma == merged([]).sigma < spoiled.sigma


def test_categories_in_other_orders_and_means_are_refused():
    def grown(labels):
        return hist.Hist.new.StrCat([], growth=True).Weight().fill(list(labels) * 20)

    same = merge_histograms({"s": grown("abb"), "b": grown("aaab")}, signal="s", n_bins=2)
    assert same.templates.yields.tolist() == [[20, 40], [60, 20]]
    with pytest.raises(InputError, match="'b' has the categories 'b', 'a', where another has 'a', 'b'"):
        merge_histograms({"s": grown("abb"), "b": grown("baaa")}, signal="s", n_bins=2)
    means = hist.Hist.new.Reg(2, 0, 1).Mean().fill([0.2, 0.2, 0.7, 0.7], sample=[1, 2, 3, 4])
    with pytest.raises(InputError, match="holds means"):
        merge_histograms({"s": means, "b": means}, signal="s", n_bins=2)


@pytest.mark.parametrize("seed", range(30))
def test_signed_sparse_histograms_give_a_fit_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 25)
    values = rng.normal(1, 2, (3, size)) * (rng.random((3, size)) < 0.7) * 10 ** rng.uniform(-2, 3, (3, 1))
    histograms = {name: (row, rng.uniform(0, 0.2) * row**2) for name, row in zip("sab", values, strict=True)}
    options = {"n_bins": ["auto", 2, 3][seed % 3], "mc_error": seed % 2, "min_effective_rows": seed % 4 // 2}
    try:
        merged = merge_histograms(histograms, signal="s", priors={"a": 0, "b": 0.2}, **options)
    except InputError as refusal:
        assert "positive" in str(refusal) or "Found no" in str(refusal)
        return
    assert (merged.templates.background[0] > 0).all() and merged.sigma > 0
    assert merged.templates.yields.sum(1) == pytest.approx(values.sum(1))
    assert "Expected yields" in repr(merged)
