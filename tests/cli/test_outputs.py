"""`sample`, `describe` and `--report`, and the files that they write."""

import base64
import csv
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from procs import RandomWalk
from procs.cli.files import writing
from tests.command_line import RUIN, WIN, question, run, run_spec

WEATHER = ",sun,rain\nsun,0.9,0.1\nrain,0.5,0.5\n"
MARKUP = "<script>alert(1)</script> $5 & $6"


def cycle(*labels):
    matrix = np.roll(np.eye(len(labels), dtype=int), 1, axis=1).tolist()
    keys = {"type": "MarkovChain", "transitions": matrix, "states": labels, "start": labels[0]}
    return "[model.X]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_sample_is_the_one_that_python_gives(tmp_path):
    result = run_spec(tmp_path, RUIN, "sample", "--until", 5, "--paths", 3, "--seed", 1, "--set", "a=3")
    header, *rows = csv.reader(io.StringIO(result.out))
    values = RandomWalk(p=0.4, start=3).sample(5, paths=3, seed=1).values
    assert (header, result.err) == (["path", "time", "value"], "")
    assert rows == [[str(k), str(t), f"{values[k, t]:.0f}"] for k in range(3) for t in range(6)]


def test_a_sample_of_a_formula_goes_to_files(tmp_path):
    table, picture = tmp_path / "games.csv", tmp_path / "games.png"
    result = run_spec(tmp_path, RUIN, "sample", "10 * X.stop(T)", "--out", table, "--plot", picture)
    assert (result.status, result.out) == (0, "")
    assert table.read_text().split(",")[-1] in ("0\n", "40\n")
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_label_is_no_formula_to_a_spreadsheet(tmp_path):
    spec = cycle("=1+1", "@SUM(A1)", " -2+3", 'a,"b"', "+", "\x1b[2J")
    _, *rows = csv.reader(io.StringIO(run_spec(tmp_path, spec, "sample", "--until", 5).out))
    assert [row[2] for row in rows] == ["'=1+1", "'@SUM(A1)", "' -2+3", 'a,"b"', "+", r"\x1b[2J"]


@pytest.mark.parametrize(
    "options",
    [
        ["T"],
        ["--until", "-1"],
        ["--until", "soon"],
        ["--kind", "fan"],
        ["--plot", "x.gif"],
        ["--plot", "x.png", "--kind", "plane"],
        ["--out", "x.png"],
        ["--out", "spec.toml"],
        ["--out", "no/such/folder.csv"],
        ["--out", "x.csv", "--dt", "0.5"],
    ],
    ids=" ".join,
)
def test_a_bad_sample_leaves_no_file(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run_spec(tmp_path, RUIN, "sample", *options)
    assert (result.status, result.out) == (2, "")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"spec.toml": RUIN}


def test_a_file_that_the_spec_reads_is_an_input(tmp_path):
    (tmp_path / "weather.csv").write_text(WEATHER)
    (tmp_path / "alias.csv").symlink_to(tmp_path / "weather.csv")
    spec = '[model.X]\ntype = "MarkovChain"\ntransitions = "weather.csv"\nstart = "sun"'
    assert "is an input" in run_spec(tmp_path, spec, "sample", "--out", tmp_path / "alias.csv").err
    assert (tmp_path / "weather.csv").read_text() == WEATHER


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "old.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), writing(path, []) as stream:
        stream.write("new")
        stream.flush()
        raise KeyboardInterrupt
    assert [(one, one.read_text()) for one in tmp_path.iterdir()] == [(path, "old")]


def test_a_closed_pipe_is_no_error(tmp_path):
    (tmp_path / "spec.toml").write_text(RUIN + question("2"))
    command = [sys.executable, "-m", "procs", "solve", tmp_path / "spec.toml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as program:
        program.stdout.close()
        assert program.stderr.read() == b""


def test_describe_a_matrix(tmp_path):
    (tmp_path / "weather.csv").write_text(WEATHER)
    result = run("describe", tmp_path / "weather.csv", "--plot", tmp_path / "weather.svg")
    assert "irreducible yes period 1 reversible yes spectral gap 0.6" in result.text
    assert "sun 0.833333 rain 0.166667" in result.text
    assert ElementTree.parse(tmp_path / "weather.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(("option", "share"), [("--rates", "0.75"), ("--normalize", "0.5")])
def test_describe_rates_or_counts(option, share, tmp_path):
    (tmp_path / "matrix.csv").write_text(",a,b\na,0,1\nb,3,0\n")
    assert f"stationary a {share} b" in run("describe", tmp_path / "matrix.csv", option).text


def test_describe_a_spec(tmp_path):
    text = run_spec(tmp_path, RUIN + question(WIN), "describe", "--set", "p=1/2").text
    assert all(part in text for part in ("p = 1/2", "X[t] + 2*Bernoulli(p) - 1", "recurrent yes martingale yes", WIN))


def test_a_derivation_uses_the_names_in_the_spec(tmp_path):
    spec = RUIN.replace("X", "purse").replace("T =", "end =") + question("P(purse[end] == c)")
    (row,) = run_spec(tmp_path, spec, "solve", "--json", "--explain").rows
    assert "end = first(purse == 0 or purse == 4)" in row["explanation"] and "X" not in row["explanation"]


def test_a_report_stands_alone(tmp_path):
    spec = RUIN + question(WIN, 'symbolic = ["p"]', "answer = 0.5", "simulate = { paths = 2000 }") + question("E(nope)")
    result = run_spec(tmp_path, spec, "check", "--json", "--report", tmp_path / "out.html")
    assert (result.status, [row["verdict"] for row in result.rows]) == (1, ["disagree", None])
    page = Page(tmp_path / "out.html")
    assert all(part in page.text for part in (WIN, "the claim is 0.5", "boundary values", "'nope'", "1 disagree"))
    assert "mfrac" in page.tags and not {"script", "link"} & set(page.tags) and "url(" not in page.text
    pictures = [base64.b64decode(address.removeprefix("data:image/svg+xml;base64,")) for address in page.addresses]
    assert len(pictures) == 3 and not any(re.search(rb'href="[^#]', picture) for picture in pictures)


def test_text_stays_text_in_a_report(tmp_path):
    heading = f'title = "{MARKUP} 1"\nabout = "{MARKUP} 2"\n'
    asked = question(f"P(X[2] == '{MARKUP}')", f'text = "{MARKUP} 3"') + question(f"'{MARKUP} 4'")
    run_spec(tmp_path, heading + cycle(MARKUP, "b") + asked, "solve", "--report", tmp_path / "out.html")
    page = Page(tmp_path / "out.html")
    assert "script" not in page.tags and all(f"{MARKUP} {number}" in page.text for number in range(1, 5))


@pytest.mark.parametrize(("spec", "name"), [("[[", "old.html"), (RUIN, "old.html"), (RUIN + question(WIN), "old.txt")])
def test_a_report_that_cannot_be_made_replaces_nothing(spec, name, tmp_path):
    (tmp_path / name).write_text("old")
    assert run_spec(tmp_path, spec, "solve", "--report", tmp_path / name).status == 2
    assert (tmp_path / name).read_text() == "old"


@pytest.mark.parametrize("command", ["solve", "check", "sample", "describe", "fit", "examples"])
def test_help_has_an_example(command):
    assert f"Example: procs {command} " in run(command, "--help").text
