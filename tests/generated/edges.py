"""Textbook formulas at the edges of their ranges. There is no oracle: the routes are held against each other."""

from hypothesis import strategies as st

from tests.generated.cases import Case, parameters, several

VALUES = parameters(
    p="1/2 0 1 1/3", q="1/2 0 1 2/3", u="1 0 2", v="1 2", m="0 1 -1", r="1 -1 0 1/2", a="0 1 2", b="0 1 2", n="0 1 2"
)
MOMENTS = ['E(X["$n"])', 'Var(X["$n"])', 'Cov(X["$n"], X[1])']
TAILS = ['P(X["$n"] > "$b")', 'P(X["$n"] == 0)']
PASSAGES = ['P(X.hits("$b") < oo)', 'E(X.hits("$b"))', 'P(X.hits("$b") <= "$n")']
EXITS = ['P(X.hits(0) < X.hits("$b + 1"))', 'E(X.exits(0, "$b + 1"))', 'Var(X.exits(0, "$b + 1"))']
MAXIMA = ['P(X.running_max()["$n"] >= "$b")', 'P(X.running_max()[oo] > "$b")']
LIMITS = ["E(X[oo])", "P(X[oo] == 0)"]
TOTALS = ['E(X.integral()["$n"])', 'Var(X.integral()["$n"])']
ORDERS = ['P(first(X >= "$m") < oo)', 'P(X.hits("$m") < X.hits("$b"))', 'E("$r" ** minimum(X.hits(0), X.hits(3)))']
CONDITIONS = ['E(X[1], given=X[2] == "$b")', 'Corr(X[1], X["$n"])']
AVERAGES = ["E((X / X.time)[oo])"]
ASKED = {
    'RandomWalk(p="$p", start="$a")': MOMENTS + TAILS + PASSAGES + EXITS + MAXIMA + AVERAGES + ORDERS + CONDITIONS,
    'RandomWalk(step=[(1, "$p / 2"), (-1, "$q / 2"), (0, "1 - ($p + $q) / 2")], start="$a")': PASSAGES + EXITS,
    'MarkovChain([["1 - $p", "$p"], ["$q", "1 - $q"]], start=0)': MOMENTS + PASSAGES + LIMITS + TOTALS,
    'MarkovChain(update="$r * x + Normal($m, $v)", start="$a")': MOMENTS + TAILS + LIMITS,
    'Branching([(0, "1 - $p"), (2, "$p")], start="$a")': [
        *MOMENTS,
        *LIMITS,
        "P(X.hits(0) < oo)",
        "E(X.integral()[oo])",
    ],
    'Branching(Poisson("$u"), start="$a")': [*MOMENTS, "P(X.hits(0) < oo)", "E(X.integral()[oo])"],
    'Branching(Geometric("(1 + $p) / 3"))': [*MOMENTS, *TAILS, "P(X.hits(0) < oo)"],
    'ContinuousMarkovChain([[0, "$u", 0], [0, 0, "$v"], [0, 0, 0]], start=0)': MOMENTS + PASSAGES + LIMITS + TOTALS,
    'Queue("$u", "$v", start="$a")': [*LIMITS, *EXITS, "E(X.hits(0))", "P(X.hits(0) < oo)"],
    'Queue("$u", "$v", capacity="$b + 1")': LIMITS,
    'BirthDeath("$u * x", "$v * x", start="$a")': [*MOMENTS, *TAILS, *LIMITS, "P(X.hits(0) < oo)"],
    'BirthDeath("$u", "$v * x", start="$a")': MOMENTS + TAILS + LIMITS,
    'BirthDeath(0, "$u * x", start="$a")': [*LIMITS, *PASSAGES, 'Var(X.hits("$b"))'],
    'PoissonProcess("$u").thin("$p")': MOMENTS + TAILS + PASSAGES + TOTALS + AVERAGES + CONDITIONS,
    'PoissonProcess("$u + $v * t")': MOMENTS + TAILS,
    'PoissonProcess("$u").compound(Exponential("$v"))': [*MOMENTS, *AVERAGES, 'P(X["$n"] == 0)'],
    'Hawkes("$v", "$u", "$v")': MOMENTS,
    '"$a" + (N := PoissonProcess("$u")).time - N.compound(Exponential("$v"))': ["P(first(X < 0) < oo)", *MOMENTS],
    'Brownian("$m", "$u", "$a")': MOMENTS + TAILS + PASSAGES + EXITS + MAXIMA + TOTALS + AVERAGES + ORDERS[:2],
    'GeometricBrownian("$m / 2", "$v", "$a + 1")': [*MOMENTS, *TAILS, *MAXIMA, 'P(X.hits("$b") < oo)'],
    'OrnsteinUhlenbeck("$v", "$m", "$u", "$a")': MOMENTS + TAILS + LIMITS + TOTALS,
    'CoxIngersollRoss("$v", "$p", 1, "$a")': [*MOMENTS, *LIMITS, "P(X.hits(0) < oo)", 'E(exp(-X.integral()["$n"]))'],
    'Diffusion("$m * x * (1 - x)", "sqrt(x * (1 - x))", "$p")': ["P(X.hits(1) < oo)", "E(X[oo])"],
}


@st.composite
def formulas(draw):
    model, values = draw(st.sampled_from(list(ASKED))), draw(VALUES)
    return [Case(f"X = {model}", text, values, lambda: None) for text in draw(several(st.sampled_from(ASKED[model])))]
