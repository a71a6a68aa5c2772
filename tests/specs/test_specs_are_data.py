"""A spec reaches only the language, writes nothing, and its text is never obeyed."""

import contextlib
import csv
import io
import json
from html.parser import HTMLParser

import pytest

from procs import ProcsError
from procs.formulas.reading import read
from procs.language.expressions import VOCABULARY
from procs.specs.format import load
from procs.specs.scope import PUBLIC, Scope
from tests.command_line import question, run_spec
from tests.hostile_input import MODELS

SUBJECTS = ["X", "M", "N", "B", "W", "U", "X[1]", "X.hits(1)", "E(U)", "Law(U)", "B.optional_stopping(1)"]
OUTSIDE = [
    "sample",
    "plot",
    "fit",
    "fitted",
    "simulate",
    "check",
    "sweep",
    "explain",
    "to_networkx",
    "formula",
    "world",
]
MARKUP = '</title></code><script>x</script>" onerror="x \x1b]0;x\x07\x1b[2J\x9b [bold]:x: $\\frac$ \\input{x}'


@pytest.fixture
def scope(tmp_path):
    (path := tmp_path / "models.toml").write_text(MODELS)
    return Scope(load(path), {})


@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_dot_reaches_nothing_private_and_nothing_that_draws_or_exports(scope, subject):
    reached = set()
    for name in dir(read(subject, scope)):
        with contextlib.suppress(ProcsError):
            read(f"{subject}.{name}", scope)
            reached.add(name)
    assert reached
    assert not [name for name in reached if name.startswith("_") or name in OUTSIDE]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "X.hits.__self__",
            "X.hits.__func__",
            "p.func",
            "y.append",
            "'{0.__class__}'.format(X)",
            "E(U).exact().evalf",
        ),
        *("M.transition_matrix().applyfunc", "M.transition_matrix(0.5).dump", "MarkovChain.fit", "open('made', 'w')"),
        *("eval('1')", "__import__('os')", "getattr(X, 'world')"),
        *(f"MarkovChain(update={{'{name}': 1}}, start={{'{name}': 0}}).{name}" for name in ("__class__", "sample")),
    ],
)
def test_python_is_out_of_reach(scope, text):
    with pytest.raises(ProcsError):
        read(text, scope)


def test_a_coordinate_is_not_the_method_of_the_same_name(scope):
    chain = "MarkovChain(update={'mean': 'mean + 1', 'b': 'b'}, start={'mean': 0, 'b': 0})"
    assert read(f"E({chain}[3].mean)", scope).exact() == 3


def test_every_function_is_procs_own():
    assert all(function.__module__.startswith("procs.") for function in (VOCABULARY | PUBLIC).values())


def test_checking_a_spec_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asks = ["M.plot()", "X.sample(3).to_pandas().to_csv('made.csv')", "MarkovChain('made.csv')", "U.plot()"]
    text = MODELS + "".join(map(question, asks)) + question("E(U)", 'simulate = { out = "made.csv" }')
    assert all(row["message"] for row in run_spec(tmp_path, text, "check", "--json").rows)
    assert [path.name for path in tmp_path.iterdir()] == ["spec.toml"]


def with_text_everywhere():
    text, label = json.dumps(MARKUP), json.dumps("=" + MARKUP)
    model = f'[model.M]\ntype = "MarkovChain"\nstates = [{label}, "b"]\ntransitions = [[0.5, 0.5], [0.5, 0.5]]\n'
    asks = [f"P(M[1] == '={MARKUP}')", "M.classes()", f"'{MARKUP}'", MARKUP]
    return f"title = {text}\nabout = {text}\n{model}start = {label}\n" + "".join(
        question(ask, f"text = {text}") for ask in asks
    )


@pytest.mark.parametrize("command", [["solve", "--explain"], ["solve", "--json"], ["describe"], ["sample"]])
def test_a_terminal_gets_no_control_characters(tmp_path, command):
    result = run_spec(tmp_path, with_text_everywhere(), *command)
    assert "[bold]:x:" in result.out
    assert all(character.isprintable() for character in (result.out + result.err).replace("\n", ""))


def test_a_spreadsheet_gets_no_formula(tmp_path):
    rows = list(csv.reader(io.StringIO(run_spec(tmp_path, with_text_everywhere(), "sample", "M", "--until", 1).out)))
    assert rows[1][2].startswith("'=</title>")
    assert {len(row) for row in rows} == {3}


def test_a_report_gets_no_markup(tmp_path):
    run_spec(tmp_path, with_text_everywhere(), "solve", "--report", tmp_path / "report.html")
    words, shown, page = set(), [], HTMLParser()
    page.handle_starttag = lambda tag, attributes: words.update([tag, *dict(attributes)])
    page.handle_data = shown.append
    page.feed((tmp_path / "report.html").read_text())
    assert "<script>x</script>" in "".join(shown)
    assert "math" in words
    assert not words & {"script", "onerror"}
