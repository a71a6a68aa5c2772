import pytest
import sympy

from tests.command_line import RUIN, WIN, question, run_spec

ONE = question("1")
BROKEN = {
    "not TOML": ("[parameters]\np = 1/3" + ONE, "line 2"),
    "curly quotes": ("title = “Ruin”" + ONE, "straight quotes"),
    "code fence": ("```toml" + ONE + "```", "backticks"),
    "no-break space": ("title\u00a0= 'Ruin'" + ONE, "no-break"),
    "not UTF-8": ("title = 'é'".encode("latin-1"), "UTF-8"),
    "empty": ("", "no questions"),
    "unknown section": ("[paramters]\np = 1" + ONE, "'parameters'"),
    "unknown key in a question": (question("1", "anser = 1"), "'answer'"),
    "single brackets": ('[question]\nask = "1"', "[[question]]"),
    "no ask": ('[[question]]\ntext = "?"', "ask"),
    "unknown method": (question("1", 'method = "guess"'), "guess"),
    "unknown type": ('[model.X]\ntype = "RandomWlak"' + ONE, "'RandomWalk'"),
    "no type": ("[model.X]\np = 0.5" + ONE, "type"),
    "unknown key in a model": ('[model.X]\ntype = "RandomWalk"\nstrat = 1' + ONE, "'start'"),
    "missing key in a model": ('[model.N]\ntype = "PoissonProcess"' + ONE, "rate"),
    "bad value": (RUIN.replace("0.4", "1.4") + ONE, "[model.X]"),
    "NaN": (RUIN.replace("0.4", "nan") + ONE, "NaN"),
    "a date for a number": (RUIN.replace("0.4", "2020-01-01") + ONE, "date"),
    "unknown name": (RUIN.replace('"a"', '"stake"') + ONE, "stake"),
    "name given twice": (RUIN + 'p = "1"' + ONE, "twice"),
    "parameter named as the state": (
        '[parameters]\nx = 1\n[model.X]\ntype = "Diffusion"\ndrift = "-x"\nvolatility = 1\nstart = 0' + ONE,
        "state",
    ),
    "cycle": ('[define]\nu = "v + 1"\nv = "2*u"' + ONE, "u → v → u"),
    "cycle through a model": ('[model.X]\ntype = "RandomWalk"\nstart = "s"\n[define]\ns = "X[0]"' + ONE, "circle"),
    "long chain": ("[define]\n" + "".join(f'a{k} = "a{k + 1}"\n' for k in range(2000)) + "a2000 = 1" + ONE, "deep"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_spec_is_explained(name, tmp_path):
    text, hint = BROKEN[name]
    result = run_spec(tmp_path, text)
    assert result.status == 2
    assert hint in result.text
    assert "spec.toml" in result.err.replace("\n", "")


@pytest.mark.parametrize(
    "ask",
    [
        "X.__class__",
        "X.__init__.__globals__",
        "X._members",
        "X.formula",
        "X.world",
        "p.evalf()",
        "'a'.upper()",
        "E(T).exact().func",
        "RandomWalk.mro()",
        "getattr(X, 'formula')",
        "__import__('math')",
    ],
)
def test_a_spec_cannot_reach_into_python(ask, tmp_path):
    result = run_spec(tmp_path, RUIN + question(ask), "solve", "--json")
    assert result.status == 1
    assert result.rows[0]["value"] is None
    assert result.rows[0]["message"]


def values(folder, text):
    result = run_spec(folder, text, "solve", "--json")
    assert result.status == 0, result.text
    return [row["value"] for row in result.rows]


def test_a_definition_is_evaluated_once_and_in_any_order(tmp_path):
    spec = '[define]\ngap = "U - same"\nsame = "U"\nU = "Normal(0, 1)"'
    assert values(tmp_path, spec + question("Var(gap)") + question("Var(U - Normal(0, 1))")) == [0, 2]


def test_laws_in_model_tables(tmp_path):
    spec = """
    [model.X]
    type = "RandomWalk"
    step = [[3, "1/4"], [-1, "3/4"]]
    [model.Y]
    type = "RandomWalk"
    step = "K"
    [model.K]
    type = "Poisson"
    mean = 1.5
    """
    assert values(tmp_path, spec + question("Var(X[2])") + question("Var(Y[4])") + question("E(K)")) == [6, 6, 1.5]


def test_a_label_that_is_also_a_parameter(tmp_path):
    spec = """
    [parameters]
    rain = 0.25
    [model.X]
    type = "MarkovChain"
    transitions = { sun = { sun = "1 - rain", rain = "rain" }, rain = { sun = 1 } }
    start = "rain"
    """
    assert values(tmp_path, spec + question("P(X[2] == 'rain')")) == [0.25]


def test_set_holds_for_one_question(tmp_path):
    assert values(tmp_path, RUIN + question(WIN, "set = { p = 0.5 }") + question(WIN)) == [0.5, 4 / 13]


def test_kinds_of_value(tmp_path):
    asks = ["X.is_martingale()", "[E(X[0]), 2*p]", "E(X.hits(9))", "-oo", "'rain'", "(X**2).drift()"]
    assert values(tmp_path, RUIN + "".join(map(question, asks))) == [False, [2, 0.8], "oo", "-oo", "rain", None]


def test_a_byte_order_mark_and_windows_line_ends(tmp_path):
    assert values(tmp_path, (RUIN + question(WIN)).replace("\n", "\r\n").encode("utf-8-sig")) == [4 / 13]


def test_symbolic_shows_the_formula_and_the_value(tmp_path):
    (row,) = run_spec(tmp_path, RUIN + question(WIN, 'symbolic = ["p"]'), "solve", "--json").rows
    assert row["value"] == 4 / 13
    assert sympy.sympify(row["exact"]).subs("p", sympy.Rational(2, 3)) == sympy.Rational(4, 5)


def test_unknowns(tmp_path):
    spec = 'unknowns = ["p"]' + RUIN.replace("p = 0.4", "")
    assert values(tmp_path, spec + question(WIN) + question(f"find('p', {WIN} == 1/2)")) == [None, [0.5]]


@pytest.mark.parametrize(
    ("ask", "claim", "verdict"),
    [
        (WIN, '"(1 - ((1-p)/p)**a) / (1 - ((1-p)/p)**c)"', "agree"),
        (WIN, '"a/c"', "disagree"),
        (WIN, "0.31", "agree"),
        (WIN, "0.310", "disagree"),
        (WIN, '"0.31"', "disagree"),
        (WIN, "0", "disagree"),
        ("X.is_martingale()", "false", "agree"),
        ("X.is_martingale()", "true", "disagree"),
        ("[a, c]", "[2, 4]", "agree"),
        ("[a, c]", "[2]", "disagree"),
    ],
)
def test_claims(ask, claim, verdict, tmp_path):
    spec = RUIN + question(ask, f"answer = {claim}", "simulate = { paths = 20000 }")
    result = run_spec(tmp_path, spec, "check", "--json", "--seed", 1)
    assert (result.rows[0]["verdict"], result.status) == (verdict, int(verdict == "disagree"))
