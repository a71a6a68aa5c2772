"""Whatever the text, each parser gives a result or a `ProcsError`. For a long run, add --hypothesis-profile=long."""

import contextlib

import pytest
from hypothesis import given, settings

import procs
from procs import ProcsError
from procs.formulas.reading import read
from procs.specs.format import load
from procs.specs.scope import Scope
from tests import hostile_input
from tests.command_line import run_spec

pytestmark = pytest.mark.filterwarnings("ignore::procs.errors.ProcsWarning")
many = settings(max_examples=6 * settings().max_examples)

TABLE_READERS = (
    procs.MarkovChain,
    procs.ContinuousMarkovChain,
    *(kind.fit for kind in (procs.MarkovChain, procs.ContinuousMarkovChain, procs.PoissonProcess, procs.Brownian)),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing")


@pytest.fixture(scope="module")
def scope(folder):
    (path := folder / "models.toml").write_text(hostile_input.MODELS)
    return Scope(load(path), {})


@many
@given(text=hostile_input.formulas)
def test_formulas(scope, text):
    with contextlib.suppress(ProcsError):
        repr(read(text, scope))


@pytest.mark.parametrize(
    "text",
    ["[][N]", "W == [[1], [2]]", "X.sees([[1, 0]])", "M.mixing_time(sqrt(-1))", "P(X[2] < 1/0)", "U.pdf(sqrt(-1))"],
)
def test_formulas_that_make_no_sense(scope, text):
    with pytest.raises(procs.ModelError):
        read(text, scope)


@many
@given(hostile_input.reactions)
def test_reactions(text):
    with contextlib.suppress(ProcsError):
        procs.ReactionNetwork({text: 1}, {"A": 1, "B": 1})


@many
@given(text=hostile_input.specs)
def test_specs(folder, text):
    result = run_spec(folder, text, "solve", "--method", "exact")
    assert result.status in (0, 1) or result.err.startswith(("error: ", "note: "))


@many
@given(content=hostile_input.tables)
def test_tables(folder, content):
    (path := folder / "table.csv").write_bytes(content)
    for reader in TABLE_READERS:
        with contextlib.suppress(ProcsError):
            reader(path)
