"""Strategies for text that no careful user would write: formulas, reactions, specs and tables."""

import json

from hypothesis import strategies as st

from procs import MarkovChain, PoissonProcess, Process, RandomVariable
from procs.language.expressions import VOCABULARY
from procs.specs.scope import PUBLIC

MODELS = """
unknowns = ["u"]
parameters = { p = 0.4, y = [1, 2, 4] }
[model]
X = { type = "RandomWalk", p = "p" }
B = { type = "Brownian" }
N = { type = "PoissonProcess", rate = 2 }
U = { type = "Uniform", low = 0, high = 1 }
M = { type = "MarkovChain", transitions = [[0.5, 0.5], [0.25, 0.75]], states = ["a", "b"], start = "a" }
W = { type = "RandomWalk", dim = 2 }
"""

_ATOMS = [
    *("0", "1", "2", "3", "-1", "0.5", "1/0", "0/0", "oo", "-oo", "pi", "1e400", "10**30", "sqrt(-1)", "true"),
    *("X", "B", "N", "U", "M", "W", "p", "u", "y", "X[2]", "B[1]", "M[1]", "W[1]", "X[oo]", "X.hits(2)", "X > 1"),
    *("E(U)", "U > 0.5", "Law(U)", "X.hits", "'a'", "'x'", "''", "'x +'", "[]", "{}", "[[1, 0], [0, 1]]"),
    *("[[1, 0.5], [2, 0.5]]", "{'a': 1}", "{'a': 'a'}", "{1: 1}"),
]
_SIGNS = ["+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", ">=", "and", "or"]
_CALLED = VOCABULARY | PUBLIC
_CLASSES = sorted(name for name, value in _CALLED.items() if isinstance(value, type))
# A walk has no chain methods here, since each would list four million states before it gave up.
_KINDS = {"X": Process, "W": Process, "M": MarkovChain, "N": PoissonProcess}
_KINDS |= dict.fromkeys(("U", "X[2]", "M[1]", "Law(U)"), RandomVariable)


def _keywords(name):
    code = getattr(getattr(_CALLED[name], "__init__", None), "__code__", None) or _CALLED[name].__code__
    return [word for word in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if word != "self"] or ["x"]


def _larger(parts):
    listed = st.lists(parts, max_size=3).map(", ".join)

    def with_keywords(name):
        pairs = st.dictionaries(st.sampled_from(_keywords(name)), parts, min_size=1, max_size=4)
        return pairs.map(lambda given: f"{name}({', '.join(f'{key}={value}' for key, value in given.items())})")

    members = st.sampled_from([f"{subject}.{name}" for subject, kind in _KINDS.items() for name in kind._spoken()])
    return st.one_of(
        st.builds("({}) {} ({})".format, parts, st.sampled_from(_SIGNS), parts),
        st.builds("{}({})".format, st.sampled_from(sorted(_CALLED)), listed),
        st.sampled_from(_CLASSES).flatmap(with_keywords),
        st.builds("{}({})".format, members, listed),
        st.builds("({})[{}]".format, parts, parts),
        st.builds("({}) if ({}) else ({})".format, parts, parts, parts),
        st.builds("{}({})".format, st.sampled_from(["-", "not ", "E", "P"]), parts),
        listed.map("[{}]".format),
    )


_atoms = st.sampled_from(_ATOMS)
formulas = _larger(st.one_of(_atoms, _atoms, _atoms, _larger(_atoms)))


def _joined(pieces, most):
    return st.lists(st.one_of(*[st.sampled_from(pieces)] * 5, st.characters(codec="utf-8")), max_size=most).map("".join)


_sides = _joined(["A", "B", "t", "_c", " ", "+", " + ", "2", "0", "999", "*", "∅", "²", "٣"], 4)
reactions = st.builds("{}{}{}".format, _sides, st.sampled_from(["->", " -> ", "→", "=>", "<->", "--->", ""]), _sides)

_toml_values = st.recursive(
    st.sampled_from(["0", "1", "2", "-1", "0.5", "inf", "nan", "1e999", "true", "2020-01-01", "10:00:00"])
    | _atoms.map(json.dumps),
    lambda values: (
        st.lists(values, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from(["a", "x", "p", "1", '""', "seed", "paths"]), values, max_size=2).map(
            lambda table: f"{{{', '.join(f'{key} = {value}' for key, value in table.items())}}}"
        )
    ),
    max_leaves=4,
)


def _table(header, keys, least=1):
    entries = st.dictionaries(st.sampled_from(keys), _toml_values, min_size=least, max_size=4)
    return entries.map(lambda table: header + "".join(f"\n{key} = {value}" for key, value in table.items()))


_models = st.sampled_from(_CLASSES).flatmap(lambda name: _table(f'[model.Z]\ntype = "{name}"', _keywords(name)))
_questions = st.sampled_from(["P(X[2] > 0)", "p", "y", "X.drift()"]).flatmap(
    lambda ask: _table(f'[[question]]\nask = "{ask}"', ["text", "symbolic", "answer", "method", "set", "simulate"])
)
_ASK = '\n[[question]]\nask = "1"'
specs = st.one_of(
    st.one_of(_models, _models, _table("[define]", ["a", "x", "X", '"a b"'])).map(lambda text: MODELS + text + _ASK),
    _questions.map(MODELS.__add__),
    _table("", ["title", "about", "unknowns", "parameters", "model", "define", "question"]),
    _joined(["[", "]", "model", ".", "=", '"', "'", "\n", "\r", "{", "}", ",", "1", "#", "\\"], 12),
)

_cells = st.one_of(
    st.sampled_from(["0", "1", "0.5", "0.5", "a", "b", ""]),
    st.sampled_from(
        ["1/2", "50%", "0,5", "-1", "1/0", "1e999", "1e-999", "nan", "inf", "NA", "9" * 5000, '"', '"a,b"']
    ),
    st.sampled_from(["time", "id", "state", "from", "to", "count", "a->b", "2024-01-31", "31/02/2024", "9:30", "#"]),
    _joined(["1", "0", ".", "e", "-", "/", ":", " ", "\0", "²", "٣"], 5),
)
_SOUND = [
    [["", "a", "b"], ["a", "0.5", "0.5"], ["b", "1", "0"]],
    [["from", "to", "count"], ["a", "b", "2"], ["b", "a", "1"], ["b", "b", "3"]],
    [["id", "time", "state"], ["1", "0", "a"], ["1", "2", "b"], ["1", "3", "a"], ["2", "1", "b"], ["2", "5", "a"]],
    [["date", "price"], *([f"2024-0{month}-01", f"{month**2 % 7}.5"] for month in range(1, 7))],
    [[f"{k**2}.5"] for k in range(6)],
]


def _spoiled(rows, changes):
    return [[changes.get((i, j), cell) for j, cell in enumerate(row)] for i, row in enumerate(rows)]


_places = st.tuples(st.integers(0, 5), st.integers(0, 2))
_grids = st.builds(_spoiled, st.sampled_from(_SOUND), st.dictionaries(_places, _cells, min_size=1, max_size=4))
tables = st.one_of(
    st.builds(
        lambda rows, comma, end: end.join(map(comma.join, rows)).encode(),
        _grids | st.lists(st.lists(_cells, max_size=4), max_size=6),
        st.sampled_from(",,,;\t |"),
        st.sampled_from(["\n", "\r\n", "\r"]),
    ),
    st.binary(max_size=20),
)
