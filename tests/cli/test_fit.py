import tomllib

import numpy as np
import pytest

import procs
from tests.command_line import question, run
from tests.fitting import simulated
from tests.saved import saved

AWKWARD = ["=1+1", 'say "hi"', "it's", "back\\slash", "rest", "x (y)", "[bold]", "雨", "\"'"]


def fitted(folder, kind, text, *options, ask=()):
    """The spec that is printed, and the answers to its questions and then to those in `ask`."""
    result = run("fit", kind, saved(folder, text), *options)
    assert result.status == 0, result.text
    solved = run("solve", saved(folder, result.out + "".join(map(question, ask)), "spec.toml"), "--json")
    assert solved.status == 0, solved.text
    return tomllib.loads(result.out), [row["value"] for row in solved.rows]


def test_labels_stay_text(tmp_path):
    text = "state\n" + "".join('"{}"\n'.format(label.replace('"', '""')) for label in AWKWARD * 2 + AWKWARD[:1])
    spec, values = fitted(tmp_path, "MarkovChain", text, ask=["X.classes()"])
    assert values[-1] == [spec["model"]["X"]["states"]] and sorted(values[-1][0]) == sorted(AWKWARD)
    assert values[1:-1] == [pytest.approx(1 / 9)] * 8


def test_many_sequences_with_an_absorbing_state(tmp_path):
    text = "id,state\n1,1\n1,2\n1,9\n2,2\n2,1\n2,1\n2,9\n"
    assert "--absorbing" in run("fit", "MarkovChain", saved(tmp_path, text)).text
    _, values = fitted(tmp_path, "markovchain", text, "--absorbing", 9, ask=["E(X[1])"])
    assert values == [False, 1, pytest.approx((4 + 5) / 2)]


def test_rates(tmp_path):
    _, values = fitted(tmp_path, "ContinuousMarkovChain", "t,state\n0,up\n2,down\n3,up\n7,down\n8,up\n")
    assert values == [True, pytest.approx(0.25), pytest.approx(0.75)]


@pytest.mark.parametrize("kind", ["Brownian", "GeometricBrownian", "OrnsteinUhlenbeck", "CoxIngersollRoss"])
def test_a_diffusion_is_the_one_that_python_fits(kind, tmp_path):
    values = simulated.cox_ingersoll_ross(np.random.default_rng(1), 1, 3, 0.5)[1]
    spec, answers = fitted(tmp_path, kind, "\n".join(map(str, values)), "--dt", "1/4", "--start", 2)
    process = getattr(procs, kind).fit(values, dt=0.25, start=2)
    assert spec["parameters"] == process.fitted.estimates
    assert answers[0] == pytest.approx(float(procs.E(process[1])))


@pytest.mark.parametrize("kind", ["PoissonProcess", "RenewalProcess", "Hawkes"])
def test_a_count_is_the_one_that_python_fits(kind, tmp_path):
    times = simulated.hawkes(np.random.default_rng(1), 1, 1, 2, until=100)
    ask = ["E(X[2])" if kind == "Hawkes" else "E(X.arrival(2))"]
    spec, answers = fitted(tmp_path, kind, "\n".join(map(str, times)), "--since", 0, "--until", 100, ask=ask)
    process = getattr(procs, kind).fit(times, since=0, until=100)
    assert spec["parameters"] == process.fitted.estimates
    assert answers[-1] == pytest.approx(float(procs.E(process[2] if kind == "Hawkes" else process.arrival(2))))


def test_the_output_is_whole_and_never_the_input(tmp_path):
    data, out = saved(tmp_path, "a\nb\na\nc\n"), saved(tmp_path, "old", "out.toml")
    assert run("fit", "MarkovChain", data, "--out", data).status == 2 and data.read_text() == "a\nb\na\nc\n"
    assert run("fit", "MarkovChain", data, "--out", out).status == 2 and out.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [data, out]
    result = run("fit", "MarkovChain", data, "--out", out, "--absorbing", "c")
    assert "a → b 0.5 0.354" in result.text and run("solve", out).status == 0


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["Queue"], "no fit for the type 'Queue'"),
        (["Browniam"], "Did you mean 'Brownian'"),
        (["Brownian", "--column", "b"], "--dates day-first or --dates month-first"),
        (["Brownian", "--dates", "day-first"], "Choose with --column"),
        (["PoissonProcess", "--law", "Gamma"], "takes no --law"),
    ],
)
def test_a_message_names_the_options_of_the_command(arguments, hint, tmp_path):
    data = saved(tmp_path, "date,a,b\n01/02/2024,1,5\n01/03/2024,3,4\n01/04/2024,2,7\n01/05/2024,4,2\n")
    result = run("fit", arguments[0], data, *arguments[1:])
    assert result.status == 2 and hint in result.text and not result.out


def test_states_that_are_not_whole(tmp_path):
    _, values = fitted(tmp_path, "MarkovChain", f"x\n{1 / 3}\n-0.5\n{1 / 3}\n", ask=["E(X[1])"])
    assert values == [True, 0.5, 0.5, -0.5]
