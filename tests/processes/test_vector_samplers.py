"""Samplers whose coordinate is a list that is drawn as one vector, held against conjugate posteriors."""

import numpy as np
import pytest

from procs import E, Gibbs, MetropolisHastings, ModelError, oo
from tests.tolerances import assert_near

FEW = {"paths": 64, "seed": 1}


def test_regression_with_a_design_matrix_and_a_correlated_proposal():
    random = np.random.default_rng(0)
    design = np.column_stack([np.ones(50), random.normal(size=50)])
    y = design @ [1, 2] + random.normal(size=50)
    X = MetropolisHastings(
        log_target=lambda w: -np.sum((y - design @ w) ** 2) / 2,
        proposal={"w": "MultivariateNormal(w, [[0.04, 0.01], [0.01, 0.04]])"},
        start={"w": [0, 0]},
    )
    assert_near(E(X.w[oo][1]).simulate(**FEW), np.linalg.lstsq(design, y, rcond=None)[0][1])


@pytest.mark.parametrize("proposal", ["Dirichlet(1 + 30*w)", "Dirichlet([2, 2, 5])"])
def test_dirichlet_proposals_have_a_hastings_ratio(proposal):
    X = MetropolisHastings(log_target="sum(c*log(w))", proposal={"w": proposal}, start={"w": [0.3, 0.3, 0.4]})
    assert_near(E(X.subs(c=[3, 5, 9]).w[oo][0]).simulate(**FEW), 4 / 20)


def test_a_list_of_different_proposals():
    proposal = {"w": "[Normal(1, 2), Normal(w[1] + 0.3, 1)]"}
    X = MetropolisHastings(log_target="-sum(w**2)/2", proposal=proposal, start={"w": [0, 0]})
    assert_near(E(X.w[oo][0] + X.w[oo][1]).simulate(**FEW), 0, largest_error=0.03)


def test_latent_labels_with_dirichlet_weights():
    conditionals = {
        "z": "Categorical({0: w[0], 1: w[1], 2: w[2]})",
        "w": "Dirichlet([1 + sum(z == 0), 2 + sum(z == 1), 3 + sum(z == 2)])",
    }
    G = Gibbs(conditionals, start={"z": [0] * 4, "w": [0.3, 0.3, 0.4]})
    assert_near(E(G.w[oo][2]).simulate(**FEW), 3 / 6)


def test_a_costly_target_settles_with_few_trial_chains():
    random, days = np.random.default_rng(0), np.arange(50)
    counts = random.poisson(np.where(days < 20, 3, 1))
    log_target = "sum(y*log(3) - 2 if day < k else 0) if 0 <= k <= 50 else -oo"
    G = Gibbs(log_target=log_target, start={"k": 5}).subs(y=counts, day=days)
    weights = np.exp(np.append(0, np.cumsum(counts * np.log(3) - 2)))
    assert_near(E(G.k[oo]).simulate(paths=16, seed=1), weights @ np.arange(51) / weights.sum())


def test_a_start_may_cancel_the_data():
    log_target = "sum(log(y*x + (1 - y)*(1 - x))) if 0 < x < 1 else -oo"
    X = MetropolisHastings(log_target=log_target, proposal="Normal(x, 0.05)", start="s")
    fair = MetropolisHastings(log_target=log_target, proposal="Normal(x, 0.05)", start=0.5)
    heads = np.arange(1000) % 4 == 0
    assert float(E(fair.subs(y=heads)[oo]).numeric()) == pytest.approx(251 / 1002)
    with pytest.raises(ModelError, match="at the start"):
        X.subs(y=heads, s=2).sample(5)


def test_groups_that_are_counted_from_one_are_named():
    X = MetropolisHastings(log_target="-sum((y - v[g])**2)", proposal={"v": "Normal(v, 1)"}, start={"v": [0, 0]})
    with pytest.raises(ModelError, match="no item 2; the first is item 0"):
        X.subs(y=[1] * 30, g=[1, 2] * 15)
