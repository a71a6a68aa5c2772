from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from scipy import sparse

from procs import Categorical, E, MarkovChain, ModelError, P, ProcsWarning
from tests import brute_force as brute

FLOATS = [[0.2, 0.8, 0], [0.1, 0.3, 0.6], [0.5, 0, 0.5]]
EXACT = [[F(str(entry)) for entry in row] for row in FLOATS]
TRUTH = brute.mean(brute.chain_paths(EXACT, 0, 4), lambda x: x[4] == 2)
WEATHER = MarkovChain(FLOATS, states=["sun", "pi", "light rain"], start="sun")

FORMS = {
    "floats": FLOATS,
    "fractions": EXACT,
    "text": [[str(entry) for entry in row] for row in EXACT],
    "numpy": np.array(FLOATS),
    "numpy by columns": np.asfortranarray(FLOATS),
    "sparse array": sparse.csr_array(FLOATS),
    "sparse matrix": sparse.coo_matrix(FLOATS),
    "sympy": sympy.Matrix(EXACT),
    "dict": {0: {1: 0.8, 0: 0.2}, 2: {0: 0.5, 2: 0.5}, 1: {2: 0.6, 0: 0.1, 1: 0.3}},
    "percentages": [[20, 80, 0], [10, 30, 60], [50, 0, 50]],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same_chain(form):
    assert P(MarkovChain(FORMS[form], start=0)[4] == 2).exact() == TRUTH


def test_counts():
    assert P(MarkovChain([[1, 4, 0], [2, 6, 12], [7, 0, 7]], start=0, normalize=True)[4] == 2).exact() == TRUTH


def test_entries_with_parameters():
    chain = MarkovChain([["1 - a", "a", 0], FLOATS[1], FLOATS[2]], start=0)
    assert P(chain[4] == 2).exact().subs("a", F(4, 5)) == TRUTH
    with pytest.raises(ModelError):
        chain.subs(a=2)


def test_rounded_rows_are_rescaled_with_a_note():
    with pytest.warns(ProcsWarning):
        chain = MarkovChain([[0.33, 0.33, 0.33], FLOATS[1], FLOATS[2]], start=0)
    assert P(chain[1] == 2).exact() == F(1, 3)


def test_thirds_need_no_note():
    assert P(MarkovChain(np.full((3, 3), 1 / 3), start=0)[2] == 2).exact() == F(1, 3)


def test_an_absorbing_state_needs_no_row():
    chain = MarkovChain({"well": {"well": 0.75, "gone": 0.25}}, absorbing=["gone"], start="well")
    assert E(chain.hits("gone")).exact() == 4


def test_starts():
    truth = brute.mean(brute.chain_paths(EXACT, {0: F(1, 4), 2: F(3, 4)}, 2), lambda x: x[2])
    for start in ([0.25, 0, 0.75], Categorical({0: 0.25, 2: 0.75})):
        assert E(MarkovChain(FLOATS, start=start)[2]).exact() == truth
    unstarted = MarkovChain(FLOATS)
    assert P(unstarted[4] == 2, given=unstarted[0] == 0).exact() == TRUTH
    with pytest.raises(ModelError, match="start"):
        P(unstarted[4] == 2).exact()


def test_states_that_are_numbers():
    chain = MarkovChain(FLOATS, states=[10, -1, 0.5], start=10)
    assert E(chain[1]).exact() == F(6, 5)


def test_labels():
    assert P(WEATHER[4] == "light rain").exact() == TRUTH
    assert E(WEATHER.hits("pi")).exact() == F(5, 4)
    assert P(WEATHER.starting_at("pi")[1].isin(["sun", "pi"])).exact() == F(2, 5)


@pytest.mark.parametrize(
    "use",
    [
        lambda: WEATHER[1] == "sunn",
        lambda: WEATHER.hits("sunn"),
        lambda: WEATHER.starting_at("sunn"),
        lambda: WEATHER.sees(["pi", "sunn"]),
    ],
)
def test_an_unknown_label_gets_a_suggestion(use):
    with pytest.raises(ModelError, match=r"['\"]sun['\"]"):
        use()


def test_labels_have_no_mean():
    with pytest.raises(ModelError, match="labels"):
        E(WEATHER[1])


@pytest.mark.parametrize(
    ("matrix", "hint"),
    [
        ({"sun": {"sun": 1}, "rain": {"sun": 0.5, "rain": 0.2}}, r"rain.*(0\.7|7/10)"),
        (np.transpose(FLOATS), "transpose"),
        ([[3, 4], [10, 2]], "normalize"),
        ([[1.2, -0.2], [0, 1]], r"0\.2|1\.2|1/5|6/5"),
        ([[0.5, 0.5], [1]], "row"),
        ([[0.5, 0.5, 0], [1, 0, 0]], "square|column"),
        ([[np.nan, 1], [0, 1]], "from 0 to 0"),
        (np.array([[np.nan, 1], [0, 1]]), "from 0 to 0"),
        (sparse.csr_array([[0.5, 0.5], [0, 0]]), "row"),
        ({"a": {"b": 1}}, "absorbing"),
        ([], "."),
    ],
)
def test_a_bad_matrix_is_explained(matrix, hint):
    with pytest.raises(ModelError, match=hint):
        MarkovChain(matrix)


@pytest.mark.parametrize(
    "options",
    [{"states": ["a", "b"]}, {"states": ["a", "a", "b"]}, {"start": 3}, {"start": [0.5, 0.5]}, {"absorbing": [7]}],
)
def test_arguments_that_do_not_fit_the_matrix(options):
    with pytest.raises(ModelError):
        MarkovChain(FLOATS, **options)


def test_counts_whose_total_is_past_a_machine_word():
    many, few = F(2**31 - 1), F(1, 2**31 - 1)
    X = MarkovChain([[many, many, many, few]] * 4, normalize=True)
    assert X.stationary().pmf(3) == few / (3 * many + few)
