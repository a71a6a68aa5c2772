import io
import sys

import pytest

from procs import E, RandomWalk, progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET", 0)
    monkeypatch.setattr(progress, "_REDRAW", 0)


def test_a_terminal_gets_a_bar_that_fills_and_is_wiped(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    E(RandomWalk()[100]).simulate(paths=500_000, seed=1)
    *bars, wipe = filter(None, sys.stderr.getvalue().split("\r"))
    shares = [int(bar.partition("%")[0].split()[-1]) for bar in bars]
    assert shares == sorted(shares) and shares[0] < 50 and shares[-1] == 100
    assert wipe == " " * len(bars[-1])


def test_a_pipe_gets_nothing(capsys):
    E(RandomWalk()[100]).simulate(paths=50_000, seed=1)
    assert capsys.readouterr() == ("", "")
