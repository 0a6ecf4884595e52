import importlib
import json
import sys

import numpy as np
import pytest

import suffice
from suffice.display.style import detached_figure

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")

from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans  # noqa: E402
from sklearn.linear_model import LogisticRegression  # noqa: E402
from sklearn.mixture import GaussianMixture  # noqa: E402
from sklearn.model_selection import GridSearchCV  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.utils import estimator_checks  # noqa: E402

from suffice.sklearn import InformationBinner, choose_n_clusters  # noqa: E402

KMEANS = KMeans(n_init=2, random_state=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def people(rng):
    table = pd.DataFrame({"age": rng.uniform(20, 80, 600), "weight": rng.uniform(50, 110, 600)})
    return table, (table.age > 50) & (table.weight > 80)


@pytest.fixture
def clumps(rng):
    return np.repeat([[0, 0], [20, 0], [0, 20], [25, 25]], 50, axis=0) + rng.normal(size=(200, 2))


@estimator_checks.parametrize_with_checks([InformationBinner(), InformationBinner(columns="scores")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_checks_of_names(check):
    check("InformationBinner", InformationBinner(4, encode="onehot-dense"))


def test_without_an_outcome_it_is_fit_quantizer(rng):
    scores, weights = rng.normal(size=(500, 2)), rng.random(500)
    expected = suffice.fit_quantizer(scores, n_bins=5, weights=weights).assign(scores)
    for binner, y in (InformationBinner(5), None), (InformationBinner(5, columns="scores"), weights):
        assert np.array_equal(binner.fit_transform(scores, y, sample_weight=weights)[:, 0], expected)


def test_the_default_count_follows_the_rank_and_the_distinct_rows(rng):
    wide = rng.normal(size=(300, 6))
    tables = [wide[:, :1], wide, np.tile(wide[:, :2], 3), np.repeat(wide[:3], 200, axis=0)]
    assert [InformationBinner().fit(table).n_bins_ for table in tables] == [8, 14, 8, 3]
    assert InformationBinner().fit(wide, sample_weight=np.arange(300) < 7).n_bins_ == 7


def test_auto_finds_natural_groups(clumps):
    assert InformationBinner("auto").fit(clumps).n_bins_ == 4


def test_a_feature_called_weight_is_a_feature(people, rng):
    binner = InformationBinner(3, encode="onehot-dense").set_output(transform="pandas")
    found = binner.fit_transform(*people, sample_weight=rng.uniform(1, 2, 600))
    assert list(found) == ["bin_0", "bin_1", "bin_2"] and (found.sum(axis=1) == 1).all()
    assert found.bin_2.astype(bool).equals(people[1]) and "weight >= " in binner.rule_.conditions()[2]
    assert binner.report_.bin_rows.tolist() == found.sum().tolist()


@pytest.mark.parametrize("options", [{}, {"min_effective_rows": 5}])
def test_missing_values_of_a_lone_feature_get_a_bin(options):
    values = np.tile([0, 1, np.nan], 20)[:, None]
    binner = InformationBinner(encode="onehot", **options).fit(values, np.tile([0.5, 2, 9], 20))
    assert np.array_equal(binner.transform(values[:3]).toarray(), np.eye(3))


def test_classes_may_outnumber_the_bins():
    values, codes = np.arange(400.0)[:, None], np.repeat([3, 0, 2, 1], 100)
    assert InformationBinner(2, classes=True).fit(values, codes).report_.efficiency == pytest.approx(1 / 3)
    assert InformationBinner(2).fit(values, codes).report_.rank == 1


def test_a_grid_search_with_weights_finds_the_count(people, rng):
    model = make_pipeline(InformationBinner(encode="onehot"), LogisticRegression())
    search = GridSearchCV(model, {"informationbinner__n_bins": [2, 3]}, cv=2, error_score="raise")
    search.fit(*people, informationbinner__sample_weight=rng.uniform(1, 2, 600))
    assert search.best_params_ == {"informationbinner__n_bins": 3} and search.best_score_ > 0.97


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"encode": "hot"}, {}, "encode must be one of"),
        ({"columns": "features"}, {}, "Pass y"),
        ({"n_bins": 0}, {}, "at least 1"),
        ({"random_state": "x"}, {}, "seed"),
        ({}, {"y": [[0], [1, 2]]}, "sequence"),
        ({}, {"y": [0, 1]}, "y has 2 rows"),
        ({}, {"sample_weight": [1]}, "one for each"),
        ({}, {"X": [[np.inf], [1]]}, "infinity"),
    ],
)
def test_bad_input(clumps, options, arguments, message):
    with pytest.raises(suffice.InputError, match=message):
        InformationBinner(**options).fit(**{"X": clumps, **arguments})


@pytest.mark.parametrize("clusterer", [KMEANS, AgglomerativeClustering(), GaussianMixture(random_state=0)])
def test_the_elbow_gives_the_planted_count(clumps, clusterer):
    found = choose_n_clusters(clusterer, clumps, range(1, 11))
    assert found.n_clusters == len(set(found.clusterer.fit_predict(clumps))) == 4
    assert json.loads(json.dumps(found.to_dict()))["n_clusters"] == 4


def test_weights_count_in_the_inertia(clumps):
    found = choose_n_clusters(KMEANS, clumps, range(1, 11), sample_weight=2.0 * (np.arange(200) < 150))
    assert found.n_clusters == 3 and found.inertias[2] == pytest.approx(found.clusterer.inertia_)


@pytest.mark.parametrize("kind", ["normal", "uniform"])
def test_rows_without_groups_get_no_count(rng, kind):
    found = choose_n_clusters(KMEANS, getattr(rng, kind)(size=(400, 2)))
    assert found.n_clusters is None and found.clusterer is None
    assert found.plot(detached_figure().add_subplot()).get_title("left") in repr(found)


@pytest.mark.parametrize(
    ("clusterer", "options", "message"),
    [
        (DBSCAN(), {}, "no count to choose"),
        (KMEANS, {"counts": 9}, "range"),
        (KMEANS, {"counts": [500]}, "distinct rows"),
        (AgglomerativeClustering(), {"sample_weight": np.ones(200)}, "takes it"),
    ],
)
def test_bad_input_for_clusters(clumps, clusterer, options, message):
    with pytest.raises(suffice.InputError, match=message):
        choose_n_clusters(clusterer, clumps, **options)


def test_without_scikit_learn_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(sys.modules, "suffice.sklearn")
    with pytest.raises(suffice.InputError, match=r"\[sklearn\]"):
        importlib.import_module("suffice.sklearn")
