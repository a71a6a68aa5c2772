"""Threads, forks, a cache that cannot be trusted, output that cannot be written, and Ctrl-C."""

import errno
import gc
import importlib.util
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
import sympy
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock

from procs import E, MarkovChain, ProcsWarning, RandomWalk, Uniform, cosh, interrupts
from procs.exact.watchdog import within
from procs.formulas import nodes
from procs.model.classes import Classes
from tests.command_line import RUIN, WIN, question

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use fork, signals and /dev/full")


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A job that a shell puts in the background starts with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def ruin(p):
    duration = E(RandomWalk(p=p).hits(-2, 3))
    return duration.exact(), duration.numeric().value, duration.simulate(paths=2000, seed=1).value


def test_threads_get_the_answers_that_one_thread_gets():
    chances = [k / 10 for k in range(2, 8)]
    with ThreadPoolExecutor(len(chances)) as pool:
        assert list(pool.map(ruin, chances)) == list(map(ruin, chances))
    assert gc.isenabled()


def test_another_threads_work_does_not_use_up_the_time_for_algebra():
    def spin():
        until = time.thread_time() + 0.3
        while time.thread_time() < until:
            pass

    other = threading.Thread(target=spin)
    assert within(0.2, lambda: other.start() or other.join(1.0) or "done") == "done"
    other.join()


def survives_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode == 0


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_fork_while_another_thread_is_compiling():
    def compile_slowly():
        with global_compiler_lock:
            began.set()
            time.sleep(0.3)

    began = threading.Event()
    threading.Thread(target=compile_slowly).start()
    began.wait()
    assert survives_a_fork(lambda: E(cosh(Uniform()) ** 7).simulate(paths=100))


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_fork_while_another_thread_is_in_a_cached_property():
    class Slow:
        size = 1

        @property
        def is_irreducible(self):
            began.set()
            return forked.wait()

    began, forked = threading.Event(), threading.Event()
    threading.Thread(target=lambda: Classes(Slow()).numbers).start()
    assert began.wait(60)
    try:
        assert survives_a_fork(MarkovChain([[0, 1], [1, 0]]).classes)
    finally:
        forked.set()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Each call gives a compiled function as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "cached.py").write_text("from procs.compiling.jit import compiled\n@compiled\ndef f(x): return x + 1")

    def loaded():
        spec = importlib.util.spec_from_file_location("cached", tmp_path / "cached.py")
        monkeypatch.setitem(sys.modules, "cached", importlib.util.module_from_spec(spec))
        spec.loader.exec_module(sys.modules["cached"])
        return sys.modules["cached"].f

    return loaded


def zeroed_in_the_middle(data):
    return data[:300] + bytes(200) + data[500:]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[: len(data) // 2], zeroed_in_the_middle])
def test_a_damaged_cache_is_compiled_again_and_mended(load, tmp_path, files, damage):
    load()(1)
    (path,) = (tmp_path / "cache").rglob(files)
    path.write_bytes(damage(path.read_bytes()))
    damaged = load()
    assert damaged(1) == 2
    assert not damaged.stats.cache_hits
    assert (mended := load())(1) == 2
    assert mended.stats.cache_hits


@pytest.mark.parametrize("step", [(caching.IndexDataCacheFile, "save"), (caching.os, "makedirs")])
def test_a_cache_that_cannot_be_written(load, tmp_path, monkeypatch, step):
    def refuse(*arguments, **keywords):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(*step, refuse)
    assert load()(1) == 2
    assert not list(tmp_path.rglob("*.nb?"))


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_ctrl_c_is_held_once_and_only_once():
    for presses in (1, 2):
        survived = 0
        with pytest.raises(KeyboardInterrupt), interrupts.held():
            for _ in range(presses):
                press_ctrl_c()
                survived += 1
        assert survived == 1
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_dying_formula_runs_no_python_code_that_would_swallow_ctrl_c():
    condition, calls = nodes.Less(sympy.Dummy(), 1, evaluate=False), []
    key = hash(condition)
    sympy.core.cache.clear_cache()
    assert key in nodes._NODES
    sys.setprofile(lambda frame, kind, _: kind == "call" and calls.append(frame))
    del condition
    sys.setprofile(None)
    assert key not in nodes._NODES
    assert not calls


def test_ctrl_c_while_compiling():
    class Pressing(event.Listener):
        passes = 0

        def on_start(self, started):
            self.passes += 1
            if self.passes == 5:
                press_ctrl_c()

        def on_end(self, ended):
            pass

    asked = E(cosh(Uniform()) ** 5)
    with pytest.raises(KeyboardInterrupt), event.install_listener("numba:run_pass", Pressing()):
        asked.simulate(paths=100)
    assert asked.check(seed=1)


def test_ctrl_c_while_numba_is_first_imported():
    code = """if True:
        import signal, sys
        from procs import E, Uniform
        presses = ["numba.core.cpu"]
        def press(event, arguments):
            if event == "import" and arguments[0] in presses:
                presses.clear()
                signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(press)
        try:
            E(Uniform()).simulate(paths=100)
        except KeyboardInterrupt:
            print(E(Uniform()).check(seed=1).verdict)"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "agree\n"


def test_ctrl_c_inside_a_python_callable_is_not_lost():
    def digits(x):
        if is_running:
            press_ctrl_c()
        return len(f"{x:.0f}")

    is_running = False
    with pytest.warns(ProcsWarning):
        process = RandomWalk().map(digits)
    is_running = True
    for job in (lambda: process.sample(20), lambda: E(process[10]).simulate(paths=4, workers=1)):
        with pytest.raises(KeyboardInterrupt):
            job()


@pytest.mark.parametrize(
    "job",
    [
        lambda: E((Uniform() + cosh(Uniform()) + 1) ** 900).exact(),
        lambda: E(RandomWalk()[1000] ** 2).simulate(paths=10**10, workers=2),
        lambda: RandomWalk(dim=2).classes(),
    ],
    ids=["algebra", "simulation", "listing states"],
)
def test_ctrl_c_ends_long_work_and_the_session_goes_on(job, monkeypatch):
    def press_soon(*_):
        timers.append(threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)))
        timers[-1].start()

    before, timers, earlier = ruin(0.4), [], threading.enumerate()
    monkeypatch.setattr(sys, "unraisablehook", press_soon)  # Python drops a Ctrl-C that lands in a finaliser
    with pytest.raises(KeyboardInterrupt):
        try:
            press_soon()
            job()
        finally:
            timers[-1].cancel()
    assert ruin(0.4) == before
    assert gc.isenabled()
    assert not [thread for thread in threading.enumerate() if "ThreadPool" in thread.name and thread not in earlier]


def command(tmp_path, *options, **streams):
    (spec := tmp_path / "ruin.toml").write_text(RUIN + question(WIN))
    arguments = [sys.executable, "-m", "procs", "solve", spec, *options]
    return subprocess.run(arguments, stderr=subprocess.PIPE, text=True, **streams)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_no_failed_check(tmp_path, options):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        result = command(tmp_path, *options, stdout=pipe.fileno())
    assert (result.returncode, result.stderr) == (141, "")


def test_a_full_disk_is_one_line_of_error(tmp_path):
    with open("/dev/full", "w") as full:
        result = command(tmp_path, "--json", stdout=full)
    assert result.returncode == 2
    assert result.stderr.splitlines() == ["error: [Errno 28] No space left on device"]
