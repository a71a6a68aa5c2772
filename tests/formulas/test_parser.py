import builtins
import contextlib
import re
from fractions import Fraction as F

import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from procs import E, FormulaError, MarkovChain, ModelError, ProcsError


def value(text):
    return E(text).exact()


def joined(operands, signs):
    """Text with no brackets added, so that only precedence decides its meaning."""
    return st.tuples(operands, st.sampled_from(signs), operands).map(" ".join)


arithmetic = st.recursive(
    st.sampled_from(["0", "1", "2", "3", "7", "0.5", "1.25", "2 ** 2", "3 ** -1", "2 ** 2 ** 0"]),
    lambda inner: st.one_of(
        joined(inner, ["+", "-", "*", "/", "//", "%"]),
        inner.map("-{}".format),
        inner.map("({})".format),
        inner.map("({}) ** 2".format),
        inner.map("abs({})".format),
        joined(inner, [","]).map("max({})".format),
    ),
    max_leaves=8,
)
conditions = st.recursive(
    joined(joined(arithmetic, ["<", "<=", "!="]) | arithmetic, ["==", ">", ">="]),
    lambda inner: joined(inner, ["and", "or"]) | inner.map("not {}".format),
    max_leaves=3,
)
choices = st.tuples(arithmetic, conditions, arithmetic).map(lambda parts: "{} if {} else {}".format(*parts))


@settings(max_examples=300)
@given(arithmetic | conditions | choices)
def test_agrees_with_python(text):
    try:
        truth = eval(re.sub(r"[\d.]+", r"F('\g<0>')", text), {"F": F})
        found = value(text)
    except ZeroDivisionError:
        assume(False)
    except ModelError:
        # Python may skip a division by 0 after `and` or `or`, which a formula need not do.
        assume(not re.search(r"and|or|<|!=", text) or not re.search("[/%]", text))
        raise
    assert found == F(truth)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2^3^2", 512),
        ("-2^2", -4),
        ("1_000 + .5 + 1e2", F(2201, 2)),
        ("cos(pi) + log(exp(2))", 1),
        ("binomial(5, 2) + factorial(4) + gamma_function(3)", 36),
        ("where(1 > 2, 5, 6) + Phi(0)", F(13, 2)),
        ("sum([1, 2, 6]) + len([1, 2]) + [4, 5][1]", 16),
        ("variance([1, 2, 6]) + median([9, 1, 2]) + mean([1, 3])", 11),
    ],
)
def test_notation(text, meant):
    assert value(text) == meant


@pytest.mark.parametrize("name", ["S", "I", "N", "E", "beta", "gamma", "lambda", "x", "t", "exp", "λ"])
def test_a_free_name_is_a_parameter(name):
    assert value(f"2 * {name}") == 2 * sympy.Symbol(name)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("2x", r"2\*x"),
        ("x = 1", "=="),
        ("(1 + 2", r"'\)'"),
        ("1 +", "at its end"),
        ("1 $ 2", "character 3"),
        ("'rain", "quote"),
        ("sqr(2)", "sqrt"),
        ("exp(1, 2)", "exp"),
        ("1 if x", "else"),
        ("", "expected"),
    ],
)
def test_an_error_points_at_the_fault(text, hint):
    with pytest.raises(FormulaError, match=hint):
        value(text)


@pytest.mark.parametrize(
    "text",
    ["(" * 500 + "1" + ")" * 500, "-" * 5000 + "1", "1+" * 60_000 + "1", "9**9**9", "1e999999999", "factorial(10**9)"],
    ids=["brackets", "signs", "length", "tower", "exponent", "factorial"],
)
def test_limits(text):
    with pytest.raises(ModelError):
        value(text)


def test_a_long_sum_is_not_deep():
    assert value("+".join(map(str, range(5001)))) == 5000 * 5001 // 2


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"()[]{},.:+-*/%^<=~'", "x", "0", "2", "oo", "if", "else", "max", "'a'"]), max_size=7))
def test_any_text_gives_a_value_or_a_procs_error(words):
    with contextlib.suppress(ProcsError):
        E(" ".join(words))


@pytest.mark.parametrize(
    "text", ["open({!r}, 'w')", "__import__('pathlib').Path({!r}).touch()", "eval('1')", "x.__class__", "(lambda: 1)()"]
)
def test_python_is_not_a_formula(text, tmp_path):
    with pytest.raises(FormulaError):
        value(text.format(str(tmp_path / "made")))
    assert not list(tmp_path.iterdir())


def test_no_name_of_the_users_reaches_generated_code(monkeypatch):
    sources = []
    for name in ("eval", "exec"):
        original = getattr(builtins, name)

        def spy(source, *scopes, original=original, **options):
            sources.append(source)
            return original(source, *(scopes or [{}]), **options)

        monkeypatch.setattr(builtins, name, spy)
    X = MarkovChain(update={"zebra": "atan(zebra) * zebu + Normal(0, 1)"}, start={"zebra": 0})
    E(X.zebra[2]).subs(zebu=0.5).simulate(paths=100, seed=1)
    texts = [source for source in sources if isinstance(source, str)]
    assert any("kernel" in text for text in texts)
    assert not any("zeb" in text for text in texts)
