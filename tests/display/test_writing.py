"""Reprs, derivations and their formats."""

from xml.etree import ElementTree

import pytest
import sympy
from hypothesis import example, given
from hypothesis import strategies as st

from procs import (
    Brownian,
    Categorical,
    E,
    Exponential,
    Gamma,
    Gibbs,
    Law,
    MarkovChain,
    MetropolisHastings,
    Normal,
    OrnsteinUhlenbeck,
    P,
    PoissonProcess,
    RandomWalk,
)
from procs.display.documents import WRITERS
from procs.display.formulas import as_text, branches, printable
from procs.display.latex import as_latex
from procs.display.numbers import with_error
from procs.model.derivation import Equation, Note, Table

X, B, N = RandomWalk(p="p"), Brownian(), PoissonProcess(2)
UNEVEN = MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]], states=[1, 3, 7], start=3)
EVEN = MarkovChain([[0, 1], [1, 0]], states=[10, 30], start=30)
Z = Normal(0, 1)


@pytest.mark.parametrize(
    ("thing", "text"),
    [
        (X.subs(p=0.25), "<RandomWalk: X[0] = 0; X[t + 1] = X[t] + 2*Bernoulli(1/4) - 1>"),
        (OrnsteinUhlenbeck(2, 1, 3, 0), "<OrnsteinUhlenbeck: X[0] = 0; dX = (2 - 2*X) dt + 3 dW>"),
        (N.thin(0.5), "<Counting X.thin(1/2): X[0] = 0; X -> X + 1 at rate 2>"),
        (
            PoissonProcess(Gamma(2, 1)),
            "<PoissonProcess: Z_1 is Gamma(2, 1), drawn once a path; X[0] = 0; X -> X + 1 at rate Z_1>",
        ),
        (Exponential(2), "Exponential(2)"),
        (Categorical({"a": 0.25, "b": 0.75}), "Categorical({'a': 1/4, 'b': 3/4})"),
        (Z + Normal(0, 1), "<RandomVariable Normal_1(0, 1) + Normal_2(0, 1)>"),
        (P(B.running_min()[1] > -1), "P(X.running_min()[1] > -1)"),
        (Law(X[3], given=X[1] > 0), "Law(X[3], given=X[1] > 0)"),
        (P(UNEVEN[2] == 7), "P(X[2] == 7)"),
        (E(UNEVEN[2] + 1), "E(X[2] + 1)"),
        (E(EVEN[2] ** 2), "E(X[2]**2)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_repr_says_what_the_user_would(thing, text):
    assert repr(thing) == text


def test_one_draw_never_reads_as_two():
    shared = MarkovChain(update={"z": "Normal(0, 1)", "a": "a + z", "b": "b*z"}, start={"a": 0, "b": 1})
    assert repr(shared).count("Normal") == 1
    assert repr(Z / (1 + Z)).count("Normal_1") == 2


def test_samplers_state_their_laws():
    assert "X -> Normal(X, 2); the target is exp(-X**4)" in repr(MetropolisHastings("exp(-x**4)", "Normal(x, 2)", 0))
    sweeps = Gibbs({"a": "Normal(b/2, 1)", "b": "Normal(a/2, 1)"}, start={"a": 0, "b": 0})
    assert "b[t + 1] = Normal(a[t + 1]/2, 1)" in repr(sweeps)


def test_a_formula_that_doubles_at_each_layer_has_a_short_repr():
    value = Z
    for _ in range(12):
        value = value * (value + 1)
    assert len(repr(value)) < 250


@pytest.mark.parametrize(
    ("thing", "part"),
    [
        (E(B.integral()[2]), r"\int_{0}^{2} {X}_{s}\, ds"),
        (E(X.integral()[2]), r"\sum_{s < 2}".replace("<", r"\lt ")),
        (P(B.running_max()[1] >= 2), r"\max_{s \le 1} {X}_{s} \ge 2"),
        (E(X[X.hits(3)]), r"T = \inf\{t \ge 0"),
        (Gamma(2, 1), r"\text{Gamma}"),
        (E(Exponential(3)).solve(), r"= \frac{1}{3} \approx 0.333333"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_notebook_gets_mathematics(thing, part):
    assert part in thing._repr_latex_()


def test_a_notebook_gets_a_matrix_as_a_table():
    assert "| 7 | 1 | · | · |" in UNEVEN._repr_markdown_()


def test_a_word_is_not_read_as_an_accent():
    assert [as_latex(sympy.Symbol(name)) for name in ("local", "sigma_1")] == [r"{\text{local}}", r"\sigma_{1}"]


def test_cases_inside_cases_keep_their_values():
    a, b = sympy.symbols("a b")
    nested = sympy.Piecewise((sympy.Piecewise((1, b > 0), (2, True)), a > 0), (3, b > 0), (4, True), evaluate=False)
    flat = sympy.Piecewise(*branches(nested))
    assert [flat.subs({a: i, b: j}) for i in (1, -1) for j in (1, -1)] == [1, 2, 3, 4]


@given(st.floats(-1e6, 1e6), st.floats(1e-7, 10))
@example(1.0, 0.00996)
def test_an_error_has_two_digits(value, error):
    shown = with_error(value, error).partition("± ")[2]
    assert len(shown.replace(".", "").lstrip("0")) == 2 and float(shown) == pytest.approx(error, rel=0.05)


TEXT = st.text(st.sampled_from("<>&\"'$\\{}_^~%#|*`[]/ab é\x1b"), min_size=1, max_size=12)


@given(TEXT)
@example("<script>alert(1)</script>")
@example("&lt;b&gt;")
def test_text_stays_text_in_html(text):
    steps = [Note("{}", (text,)), Table((text,), ((text,),)), Equation(sympy.Symbol(f" {text}"), sympy.Integer(1))]
    page = ElementTree.fromstring(f"<body>{WRITERS['html'](steps)}</body>")
    tags = {element.tag.rpartition("}")[2] for element in page.iter()}
    assert tags <= {"body", "p", "table", "thead", "tr", "th", "div", "math", "mrow", "mi", "mo", "mn", "mtext"}
    assert [element.text for element in (page.find("p"), *page.iter("th"))] == [printable(text)] * 3


@given(TEXT)
def test_text_stays_text_in_markdown(text):
    from markdown_it import MarkdownIt  # rich needs it, so it is always there

    page = MarkdownIt().render(WRITERS["markdown"]([Note("a{}a", (text,))]))
    paragraph = ElementTree.fromstring(page)
    assert "".join(paragraph.itertext()) == f"a{printable(text)}a"
    assert {element.tag for element in paragraph} <= {"span"}


def test_shortening_a_long_number_does_not_round_the_formula_away():
    tiny, third = sympy.Rational(1, 10**200), sympy.Rational(10**50 + 1, 3 * 10**48)
    assert as_text(1 - sympy.exp(-tiny)) == "1 - exp(-1e-200)"
    assert as_text(sympy.log(third) + sympy.exp(100 + tiny)) == "exp(100) + log(33.3333333333)"
