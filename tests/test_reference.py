"""The reference pages name everything that they are references for."""

import inspect
import re
from pathlib import Path

import pytest
import typer

import procs
from procs.cli.commands import app
from procs.exact.methods.order import METHODS
from procs.specs.examples import bundled

DOCS = Path(__file__).parent.parent / "docs"
PUBLIC = {name: getattr(procs, name) for name in procs.__all__}
CLASSES = [kind for kind in PUBLIC.values() if inspect.isclass(kind) and not issubclass(kind, Exception)]
NEVER_CONSTRUCTED = [
    "Answer",
    "Check",
    "Paths",
    "Process",
    "Question",
    "RandomVariable",
    "RunningMeans",
    "StoppingTime",
    "Sweep",
]


def page(name):
    return (DOCS / f"{name}.md").read_text(encoding="utf-8")


def code_in(text):
    return re.findall(r"`([^`\n]+)`", text)


def members():
    """Each public method and property, once."""
    bases = dict.fromkeys(base for kind in CLASSES for base in kind.__mro__ if base.__module__.startswith("procs."))
    for base in bases:
        for name, member in vars(base).items():
            if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, classmethod | property)):
                yield name, getattr(base, name)


def callables():
    for name, value in PUBLIC.items():
        if inspect.isfunction(value) or (inspect.isclass(value) and value in CLASSES and name not in NEVER_CONSTRUCTED):
            yield name, value
    yield from ((name, member) for name, member in members() if callable(member))


def arguments_of(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def test_every_public_name_is_in_the_api_reference():
    words = {word for code in code_in(page("api")) for word in re.findall(r"\w+", code)}
    assert {*PUBLIC, *(name for name, _ in members())} - words == set()


def test_the_api_reference_gives_the_real_arguments():
    calls = (re.fullmatch(r"(?:\w\.)?(\w+)\((.*)\)", code) for code in code_in(page("api")))
    shown = [(call[1], re.findall(r"(?:^|, )\**(\w+)", call[2])) for call in calls if call]
    assert [real for name, one in callables() if (real := (name, arguments_of(one))) not in shown] == []


def test_everything_public_has_a_docstring():
    named = [*((name, value) for name, value in PUBLIC.items() if callable(value)), *members()]
    assert [name for name, value in named if not value.__doc__] == []


def test_the_gallery_lists_each_bundled_spec_once():
    assert sorted(re.findall(r"\]\(\.\./specs/(\S+)\.toml\)", page("gallery"))) == sorted(bundled())


@pytest.mark.parametrize("command", ["solve", "check", "sample", "describe", "examples"])
def test_every_option_of_a_command_is_described(command):
    described = set(re.findall(r"--[\w-]+", page("command-line")))
    options = typer.main.get_command(app).commands[command].params
    assert {flag for option in options for flag in option.opts if flag.startswith("--")} - described == set()


def test_the_table_of_exact_methods_has_their_order_and_files():
    rows = re.findall(
        r"^\| (`.*`) \| `(\w+)\.py` \|", page("architecture").partition("## Exact methods")[2], re.MULTILINE
    )
    listed = [(name, file) for names, file in rows for name in code_in(names)]
    assert listed == [(method.__name__, method.__module__.rpartition(".")[2]) for method in METHODS]


def test_the_files_that_the_architecture_names_exist():
    package = Path(procs.__file__).parent
    paths = [path.as_posix() for folder in (package, DOCS.parent / "tests") for path in folder.rglob("*.py")]
    named = [code for code in code_in(page("architecture")) if code.endswith(".py")]
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []
