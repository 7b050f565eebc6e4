import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from bnsuper import HillClimbing, metrics
from bnsuper.datasets import load_asia
from bnsuper.graph import cpdag
from tests import reference


@reference.each_row("local_scores.csv")
def test_local_scores(row):
    child, parents = row["node"], row["parents"].split()
    X = reference.sample_of(row)

    def local_score(**options):
        family = metrics.network_score([(parent, child) for parent in parents], X[[child, *parents]], **options)
        return family - (metrics.network_score([], X[parents], **options) if parents else 0)

    for name in ("bic", "aic", "k2"):
        assert local_score(criterion=name) == pytest.approx(float(row[name]), abs=1e-7)
    for size in (1, 10):
        result = local_score(criterion="bdeu", equivalent_sample_size=size)
        assert result == pytest.approx(float(row[f"bdeu_{size}"]), abs=1e-7)
    n_parameters = X[parents].nunique().prod() * (X[child].nunique() - 1)
    assert local_score(criterion="aic") + n_parameters == pytest.approx(float(row["loglik"]), abs=1e-7)


@reference.each_row("g2_tests.csv")
def test_g2(row):
    result = metrics.g2_test(reference.sample_of(row), row["x"], row["y"], given=row["given"].split())
    assert result.df == int(row["df"])
    assert result.statistic == pytest.approx(float(row["g2"]), abs=1e-7)
    assert result.pvalue == pytest.approx(float(row["pvalue"]), rel=1e-7, abs=0)


def test_g2_without_degrees_of_freedom_has_p_1():
    X = [[0, 0, 0], [1, 1, 1]] * 50
    assert metrics.g2_test(X, 0, 1, given=[2]) == (0, 0, 1)
    with pytest.raises(ValueError, match="different columns"):
        metrics.g2_test(X, 0, 1, given=[1])
    with pytest.raises(ValueError, match="unknown variables: 'a'"):
        metrics.g2_test(X, 0, "a")


def test_structural_errors():
    true = [("a", "c"), ("b", "c"), ("c", "d"), ("e", "f")]
    learned = [("a", "c"), ("b", "c"), ("d", "c"), ("a", "f")]  # one turned, one missing, one extra
    assert metrics.structural_hamming_distance(true, learned) == 3
    assert metrics.structural_hamming_distance(cpdag(true), learned) == 3
    assert metrics.structural_error_ratio(true, learned) == 2.5 / 4
    assert metrics.superstructure_errors(true, [*learned, ("b", "e")]) == (1, 2)
    with pytest.raises(ValueError, match="no edge"):
        metrics.structural_error_ratio([], learned)
    with pytest.raises(ValueError, match="cycle"):
        metrics.structural_hamming_distance(true, [("a", "b"), ("b", "c"), ("c", "a")])


def test_graphs_are_aligned_by_label():
    asia = load_asia()
    X = asia.sample(2000, random_state=0).iloc[:, ::-1]
    model = HillClimbing().fit(X)
    frame = pd.DataFrame(model.adjacency_matrix_, X.columns, X.columns)
    forms = [model, model.network_, model.edges_, frame, model.adjacency_matrix_[::-1, ::-1]]
    assert len({metrics.structural_hamming_distance(asia, form) for form in forms}) == 1
    assert metrics.network_score(model, X) == model.network_score_
    with pytest.raises(ValueError, match="'smoking'"):
        metrics.structural_hamming_distance(asia, [("smoking", "lung")])


def test_network_score_refuses_missing_values():
    with pytest.raises(ValueError, match="missing values: 1"):
        metrics.network_score([], [[0, np.nan], [1, 1]])


def test_effective_degrees_of_freedom_leave_out_empty_cells():
    X = [[x, y] for x in range(3) for y in range(3) if (x, y) != (0, 0)] * 9
    assert [metrics.g2_test(X, 0, 1, degrees_of_freedom=kind).df for kind in ("adjusted", "effective")] == [4, 3]
    assert metrics.g2_test([[0, 0], [1, 1], [2, 2]] * 9, 0, 1, degrees_of_freedom="effective").pvalue < 1e-9


def test_a_fitted_estimator_stands_for_its_superstructure():
    table, pairs = load_asia().sample(1000, random_state=0).iloc[:, ::-1], [("asia", "tub"), ("asia", "dysp")]
    inside, free = HillClimbing(pairs).fit(table), HillClimbing().fit(table)
    for model in (inside, make_pipeline(HillClimbing(pairs), HillClimbing()).fit(table)):
        assert metrics.superstructure_errors(load_asia(), model) == (7, 1)
        assert load_asia().to_dot(superstructure=model) == load_asia().to_dot(superstructure=pairs)
    for model, message in [(free, "had no super-structure"), (HillClimbing(), "Fit it first")]:
        with pytest.raises(ValueError, match=message):
            metrics.superstructure_errors(load_asia(), model)
