import subprocess
import sys

import pytest

from tests.command_line import RUIN, WIN, question, run, run_spec
from tests.tolerances import SIGMAS

SPEC = RUIN + question(WIN, "simulate = { paths = 20000 }")


def test_solve_prints_the_answer(tmp_path):
    result = run_spec(tmp_path, SPEC)
    assert (result.status, result.err) == (0, "")
    assert "4/13" in result.out and "0.3076" in result.out


def test_json(tmp_path):
    (row,) = run_spec(tmp_path, SPEC, "solve", "--json").rows
    expected = {"ask": WIN, "method": "exact", "value": 4 / 13, "exact": "4/13", "error": 0, "message": None}
    assert row.items() >= (expected | {"file": str(tmp_path / "spec.toml")}).items()


def test_check_reports_its_simulation(tmp_path):
    (row,) = run_spec(tmp_path, SPEC, "check", "--json", "--seed", 1).rows
    assert (row["verdict"], row["value"]) == ("agree", 4 / 13)
    assert row["standard_error"] == pytest.approx(6 / 13 / 20_000**0.5, rel=0.05)
    assert abs(row["simulated"] - 4 / 13) < SIGMAS * row["standard_error"]


def test_set(tmp_path):
    assert run_spec(tmp_path, SPEC, "solve", "--json", "--set", "p=1/2", "--set", "c = 8").rows[0]["value"] == 0.25


@pytest.mark.parametrize("method", ["exact", "numeric", "simulated"])
def test_method(method, tmp_path):
    (row,) = run_spec(tmp_path, SPEC, "solve", "--json", "--method", method, "--seed", 1).rows
    assert row["method"] == method
    assert abs(row["value"] - 4 / 13) <= SIGMAS * row["error"]


def test_seed(tmp_path):
    spec = RUIN + question("E(T)", 'method = "simulated"')
    one, again, other = (run_spec(tmp_path, spec, "solve", "--json", "--seed", seed).rows[0] for seed in (1, 1, 2))
    assert one == again
    assert one["value"] != other["value"]


def test_explain_adds_the_derivation(tmp_path):
    (row,) = run_spec(tmp_path, SPEC, "solve", "--json", "--explain").rows
    opening = " ".join(row["explanation"].splitlines()[1].split())
    assert "4/13" in row["explanation"]
    assert len(run_spec(tmp_path, SPEC).text) + len(opening) < len(run_spec(tmp_path, SPEC, "solve", "--explain").text)


@pytest.mark.parametrize(
    "options",
    [
        ["--set", "p"],
        ["--set", "q=1"],
        ["--set", "p=2"],
        ["--set", "p=)"],
        ["--method", "guess"],
        ["--seed", "-1"],
        ["--fast"],
    ],
    ids=" ".join,
)
def test_bad_options(options, tmp_path):
    result = run_spec(tmp_path, SPEC, "solve", *options)
    assert (result.status, result.out) == (2, "")
    assert result.err


@pytest.mark.parametrize(
    "faulty",
    [
        question("P(X[T] == goal)"),
        question("P(X[T] =="),
        question("X"),
        question("1/0"),
        question("E(X[-1])"),
        question("P()"),
        question(WIN, "set = { p = 3 }"),
        question(WIN, "set = { q = 3 }"),
        question(WIN, "simulate = { pathz = 3 }"),
        question(WIN, "symbolic = [1]"),
    ],
)
def test_a_faulty_question_does_not_stop_the_others(faulty, tmp_path):
    result = run_spec(tmp_path, RUIN + faulty + question(WIN), "solve", "--json")
    assert result.status == 1
    assert [(row["value"], bool(row["message"])) for row in result.rows] == [(None, True), (4 / 13, False)]


def test_an_inconclusive_check_fails_only_when_strict(tmp_path):
    spec = RUIN + question("P(Normal(0, 1) > 9)", "simulate = { paths = 1000 }")
    result = run_spec(tmp_path, spec, "check")
    assert result.status == 0
    assert "1 inconclusive" in result.out.strip().splitlines()[-1]
    assert run_spec(tmp_path, spec, "check", "--strict").status == 1


def test_a_folder_is_read_in_order_and_past_a_broken_file(tmp_path):
    for name, text in {"c.toml": question("3"), "a.toml": question("1"), "b.toml": "[[", "notes.txt": "[["}.items():
        (tmp_path / name).write_text(text)
    result = run("solve", tmp_path, "--json")
    assert result.status == 2
    assert [row["value"] for row in result.rows] == [1, 3]


def test_nothing_to_read(tmp_path):
    assert run("solve", tmp_path).status == run("solve", tmp_path / "missing.toml").status == 2


def test_a_users_text_stays_text(tmp_path):
    markup = "[bold]x[/red] :smile: {0} %s"
    spec = RUIN.replace("Ruin", markup + " 1") + question(f"'{markup} 2'", f'text = "{markup} 3 \\u001b[2J"')
    result = run_spec(tmp_path, spec + question(f"E({markup} 4"))
    assert all(f"{markup} {number}" in result.text for number in range(1, 5))
    assert "\x1b" not in result.text


def test_a_note_does_not_spoil_the_json(tmp_path):
    spec = '[model.X]\ntype = "MarkovChain"\nstart = 0\ntransitions = [[0.33, 0.33, 0.33], [0, 1, 0], [0, 0, 1]]'
    result = run_spec(tmp_path, spec + question("E(X[1])"), "solve", "--json")
    assert (result.status, result.rows[0]["value"]) == (0, 1)
    assert "note" in result.err


def test_an_example_is_listed_copied_and_solved(tmp_path):
    assert "gamblers-ruin" in run("examples").out
    assert run("examples", "gamblers-ruin", "--to", tmp_path / "new").status == 0
    assert run("solve", tmp_path / "new" / "gamblers-ruin.toml").status == 0


def test_examples_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gamblers-ruin.toml").write_text("mine")
    assert run("examples", "gamblers-ruin").status == 2
    assert (tmp_path / "gamblers-ruin.toml").read_text() == "mine"


def test_an_unknown_example_gets_a_suggestion(tmp_path):
    result = run("examples", "gambler-ruin", "--to", tmp_path)
    assert result.status == 2
    assert "gamblers-ruin" in result.text


def test_as_a_program(tmp_path):
    (tmp_path / "good.toml").write_text(SPEC)
    command = [sys.executable, "-m", "procs", "solve", tmp_path / "good.toml", tmp_path / "missing.toml"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    assert result.returncode == 2
    assert "4/13" in result.stdout
    assert "missing.toml" in result.stderr and "Traceback" not in result.stderr


def test_a_simulated_limit_reports_its_mixing(tmp_path):
    spec = '[model.X]\ntype = "MetropolisHastings"\ntarget = "exp(-x**2/2)"\nproposal = "Normal(x, 2)"\nstart = 0'
    spec += question("E(X[oo]**2)", 'method = "simulated"')
    (row,) = run_spec(tmp_path, spec, "solve", "--json", "--seed", 1).rows
    # The share accepted is (2/π)·atan(2/2) = 1/2.
    assert abs(row["acceptance"] - 0.5) < SIGMAS / row["effective_size"] ** 0.5 and row["r_hat"] < 1.05
    assert f"R-hat {row['r_hat']:.3f}" in run_spec(tmp_path, spec, "solve", "--seed", 1).text
