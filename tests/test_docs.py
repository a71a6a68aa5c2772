"""Everything that the README and the manual show is run here, and the bundled specs are held to their claims.

A page's fenced blocks run in order, in a folder of their own that has a copy of specs/:
`pycon` is a doctest, `python` is run, `toml` is saved under the name in its first line, and in `console` each
`$ procs ...` must succeed and print what follows it. `...` stands for any text. Code that is listed under
"What is refused" must raise the error that is named beside it.
"""

import contextlib
import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot

import procs
from procs.errors import NoAnswer, NoSimulatedAnswer
from procs.language import routes
from tests.command_line import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SPECS = sorted((ROOT / "specs").glob("*.toml"))
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def name_of(path):
    return path.stem


def run_doctest(code, names, page, line):
    test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
    test.globs, report = names, []
    result = doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False)
    return ["".join(report)] if result.failed else []


def run_commands(code):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
        program, *arguments = shlex.split(command, comments=True)
        if program == "procs":
            yield from run_command(arguments, shown)


def run_command(arguments, shown):
    result = run(*arguments)
    if result.status or (shown and not doctest.OutputChecker().check_output(shown, result.out, FLAGS)):
        yield f"procs {shlex.join(arguments)} ended with status {result.status}, and printed:\n{result.out}{result.err}"


def run_refusals(text, names):
    section = text.partition("## What is refused")[2].partition("\n## ")[0]
    for code, why in re.findall(r"^\| `([^`]*)`[^|]*\| (.*) \|$", section, re.MULTILINE):
        named = re.search(r"\(`(\w+)`\)", why)
        try:
            stated = eval(code, vars(procs) | names)
            (procs.E(stated) if isinstance(stated, procs.RandomVariable) else stated).solve(seed=1)
        except getattr(procs, named[1] if named else "NoAnswer"):
            continue
        yield f"{code} is not refused"


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    with contextlib.chdir(tmp_path):
        yield tmp_path
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_examples_are_true(page, folder):
    text, names, faults = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, []
    for block in BLOCK.finditer(text):
        kind, code = block.groups()
        if kind == "pycon" or code.startswith(">>> "):
            faults += run_doctest(code, names, page, text.count("\n", 0, block.start(2)))
        elif kind == "python":
            exec(code, names)
        elif kind == "console":
            faults += run_commands(code)
        elif kind == "toml":
            named = re.match(r"# (\S+\.toml)\n", code)
            file = folder / (named[1] if named else "example.toml")
            file.write_text(code, encoding="utf-8")
            faults += run_command(["solve", file.name], "")
    faults += run_refusals(text, names)
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def test_the_first_command_prints_what_the_readme_shows(folder):
    blocks = dict(reversed(BLOCK.findall(PAGES[0].read_text(encoding="utf-8"))))  # the first of each kind
    arguments = shlex.split(blocks["sh"].rpartition(".venv/bin/procs ")[2])
    assert arguments == ["check", "specs/gamblers-ruin.toml"]
    assert not list(run_command([*arguments, "--seed", "1"], blocks["text"]))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


@pytest.mark.parametrize("spec", SPECS, ids=name_of)
def test_claims_match_the_exact_answers(spec, monkeypatch):
    """With the simulator out of reach, `check` compares each claim with the exact or numeric answer alone."""

    def refuse(*_):
        raise NoSimulatedAnswer("simulation is left out of this test")

    def deterministic_or_simulated(question, options):
        with contextlib.suppress(NoAnswer):
            return routes.deterministic(question)
        return simulated(question, options)

    simulated = routes.simulated
    monkeypatch.setattr(routes, "simulated", refuse)
    monkeypatch.setattr(routes, "best", deterministic_or_simulated)
    rows = run("check", spec, "--json", "--seed", 1).rows
    assert [row for row in rows if row["verdict"] != "agree"] == []


@pytest.mark.parametrize("name", ["machine-wear", "brownian-motion"])
def test_a_full_check_agrees(name):
    result = run("check", ROOT / "specs" / f"{name}.toml", "--strict", "--seed", 1)
    assert result.status == 0, result.text
