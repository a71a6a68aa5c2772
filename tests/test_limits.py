"""Input past a limit is refused at once, and input just inside it gets the right answer."""

import math
import subprocess
import sys
import textwrap

import pytest
import sympy
from scipy import optimize, stats

from procs import (
    Binomial,
    Branching,
    Brownian,
    E,
    Exponential,
    Geometric,
    MarkovChain,
    NoAnswer,
    NoExactAnswer,
    P,
    Poisson,
    PoissonProcess,
    RandomWalk,
    ReactionNetwork,
    TooLarge,
    Uniform,
    exp,
    find,
    sin,
)
from tests.command_line import RUIN, question, run_spec

X, U, HUGE = RandomWalk(), Uniform(), 10**12


@pytest.mark.parametrize(
    "text",
    [
        *("9**9**9**9", "9.5**9.5**9.5**9.5", "pi**pi**pi**pi**pi", "exp(exp(exp(exp(3))))", "exp(10**9*log(3))"),
        *("floor(exp(10**7))", "(1 + sqrt(2))**10**9 % 7", "sin(10**299999)", "Phi(-10**9999)", "sqrt(10**9999 + 7)"),
        *("factorial(10**9)", "binomial(10**7, 10**6)", "binomial(10**9, 1/2)", "binomial(pi, 10**6)"),
        "10**299999 * 10**299999",
    ],
)
def test_numbers_past_the_limits(text):
    with pytest.raises(TooLarge):
        E(text)


def test_numbers_inside_the_limits():
    assert E("binomial(10**5, 40000)").exact() == math.comb(10**5, 40000)
    assert E("floor(10**5000 / 7) % 1000").exact() == 10**5000 // 7 % 1000
    assert E("binomial(1/2, 3)").exact() == sympy.Rational(1, 16)
    chance = E("exp(-10000) * 10000**10000 / factorial(10000)").exact()
    assert float(chance) == pytest.approx(stats.poisson.pmf(10000, 10000), rel=1e-9)


def test_long_chains_of_one_operator():
    assert E("1" + "".join(f" * {k + 1} / {k}" for k in range(1, 2000))).exact() == 2000
    assert E("1" + " / 2" * 50).exact() == sympy.Rational(1, 2**50)
    assert P(" and ".join(f"a < {k}" for k in range(1, 500))).subs(a=0).exact() == 1


def test_values_for_parameters_are_judged_too():
    for formula in ("9**a", "factorial(a)", "exp(exp(a))"):
        with pytest.raises(TooLarge):
            E(formula).subs(a=HUGE)


@pytest.mark.parametrize(
    ("first", "step"),
    [("10**9", "{0}*{0}"), ("1/3", "sin({0}) + cos({0})"), ("u", "sin({0}) + cos({0})"), ("[1]", "[{0}, {0}]")],
)
def test_definitions_that_double(tmp_path, first, step):
    lines = "".join(f'd{k + 1} = "{step.format(f"d{k}")}"\n' for k in range(60))
    result = run_spec(tmp_path, f'unknowns = ["u"]\n[define]\nd0 = "{first}"\n{lines}' + question("d60"))
    assert result.status == 2
    assert "limit" in result.text or "at most" in result.text


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("a = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("a" + ".a" * 100_000 + " = 1", "at most 100 parts"),
        ("a = 0x" + "f" * 10**6, "at most 4,000 digits"),
        ("a = 1e" + "9" * 30, "exponent can be at most"),
        ('a = "' + "(" * 5000 + '"', "nested more than 100 deep"),
    ],
    ids=["lists", "keys", "digits", "exponent", "brackets"],
)
def test_toml_past_the_limits(tmp_path, line, reason):
    result = run_spec(tmp_path, f"[parameters]\n{line}" + question("a"))
    assert result.status == 2
    assert reason in result.text


def test_a_question_past_a_limit_does_not_stop_the_others(tmp_path):
    rows = run_spec(tmp_path, RUIN + question("9**9**9**9") + question("2**9"), "solve", "--json").rows
    assert "300,000 digits" in rows[0]["message"]
    assert rows[1]["value"] == 512


@pytest.mark.parametrize(
    "job",
    [
        lambda: X.sample(10**6, paths=10**6),
        lambda: X.sample(10**400),
        lambda: X.sample(times=[1], paths=HUGE),
        lambda: X.sample(times=[10**15]),
        lambda: Brownian().sample(1, dt=1e-15),
        lambda: PoissonProcess(HUGE).sample(1),
        lambda: U.sample(HUGE),
        lambda: X[range(HUGE)],
        lambda: X.isin(range(HUGE)),
        lambda: X.sample(times=range(HUGE)),
        lambda: MarkovChain([[1]], states=range(HUGE)),
        lambda: ReactionNetwork({"999 A + 999 A -> 0": 1}, {"A": 1}),
    ],
)
def test_jobs_past_the_limits(job):
    with pytest.raises(TooLarge):
        job()


@pytest.mark.parametrize(
    "asked",
    [
        P(X[HUGE] > 0),
        E(2 ** X[HUGE]),
        E(Exponential(3) ** HUGE),
        E(Poisson(3) ** HUGE),
        P(Branching(Geometric(0.3))[HUGE] == 0),
    ],
    ids=["walk", "power", "gamma function", "multinomial", "generations"],
)
def test_exact_methods_judge_a_power_before_they_form_it(asked):
    with pytest.raises(NoExactAnswer):
        asked.exact()


@pytest.mark.parametrize(
    "job",
    [
        E(exp(1000 * X[10])).numeric,
        P(Binomial(10**18, 0.5) == 5 * 10**17).numeric,
        lambda: MarkovChain([[0.5, 0.5], [0.3, 0.7]]).transition_matrix(10**400),
    ],
    ids=["overflow", "whole numbers", "steps"],
)
def test_what_floats_cannot_hold_is_refused(job):
    with pytest.raises(NoAnswer):
        job()


def test_equations_of_high_degree():
    assert float(*find("p", P(Binomial(60, "p") == 60) + "p" == "1 + 10**-45")) == pytest.approx(
        optimize.brentq(lambda p: p**60 + p - 1, 0, 1)
    )
    with pytest.raises(NoExactAnswer, match="between="):
        find("p", P(RandomWalk(p="p")[2000] == 0) == 0.01)


def test_a_formula_too_deep_for_python():
    with pytest.raises(TooLarge, match="nested too deeply"):
        value = U
        for _ in range(sys.getrecursionlimit()):
            value = sin(value) + 1
    late = X
    for _ in range(sys.getrecursionlimit() // 7):
        late = late.previous() + 1
    with pytest.raises(NoAnswer, match="nested too deeply"):
        E(late[400]).solve()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce RLIMIT_AS")
def test_a_cap_on_memory_is_respected():
    program = """
        import resource, procs
        resource.setrlimit(resource.RLIMIT_AS, (2**33, 2**33))
        try:
            procs.Uniform().sample(2 * 10**8)
        except procs.TooLarge as error:
            print(error)
    """
    printed = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True).stdout
    assert "more than half of the memory" in printed
