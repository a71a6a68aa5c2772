"""The GPU back end, with no GPU: its logic under the simulator, and its code through NVIDIA's compiler."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from procs import Binomial, Diffusion, E, Gamma, Hypergeometric, Poisson, Unavailable, Uniform, bootstrap
from procs.compiling.emitter import _CALLS
from procs.compiling.jit import defined
from procs.compiling.porting import for_device, ported
from procs.model.query import prepared
from procs.simulation.levels import kernel_for
from tests.command_line import RUIN, WIN, question, run_spec

HAS_EXTRA = importlib.util.find_spec("numba_cuda") is not None


def test_under_the_simulator():
    """Numba must be told to simulate before it is imported."""
    command = [sys.executable, "-m", "pytest", "-n0", "-p", "no:cacheprovider", Path(__file__).with_name("on_a_gpu.py")]
    result = subprocess.run(command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_nothing_runs_on_the_cpu_in_its_place(tmp_path):
    if HAS_EXTRA and importlib.import_module("numba.cuda").is_available():
        pytest.skip("there is a GPU")
    reason, U = "no CUDA device" if HAS_EXTRA else "needs numba-cuda", Uniform(0, 1)
    for run in (E(U).simulate, E(U).check, U.sample):
        with pytest.raises(Unavailable, match=reason):
            run(on="gpu")
    result = run_spec(tmp_path, RUIN + question(WIN), "check", "--on", "gpu")
    assert result.status == 2 and reason in result.text


@pytest.mark.parametrize("name", ["rint", "floor", "ceil", "sign", "isnan"])
def test_the_stand_ins_for_numpy(name):
    function = for_device(defined(f"def kernel(x): return np.{name}(x)", {"np": ported(np)}), from_python=True)
    points = np.array([0, 0.3, 0.5, 1.5, 2.5, 2.0**52 - 0.5, 2.0**52 + 1, 1e300, np.inf, np.nan])
    points = np.concatenate([points, -points])
    np.testing.assert_array_equal(list(map(function, points)), getattr(np, name)(points))


@pytest.mark.skipif(not HAS_EXTRA, reason="it needs the gpu extra, but no device")
class TestCompilingToPtx:
    """The simulator accepts much that NVIDIA's compiler does not."""

    @pytest.fixture
    def ptx(self, monkeypatch):
        from numba import cuda

        card = SimpleNamespace(compute_capability=(9, 0))
        monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)
        return lambda function, *examples: cuda.compile_ptx(function, tuple(map(numba.typeof, examples)), cc=(9, 0))[0]

    def paths_ptx(self, ptx, variable):
        from procs.simulation.places import device, gpu

        asked = E(variable)
        kernel = device.paths_kernel(gpu.shape_of(kernel_for(*prepared(asked.formula, asked.world))))
        return ptx(kernel.py_func, device.Job(*[0] * len(device.Job._fields)))

    def test_a_diffusion_stays_in_registers(self, ptx):
        code = self.paths_ptx(ptx, Diffusion("x - x**3", 1, 0).exits(-1, 1))
        assert ".entry" in code and ".local" not in code

    def test_samplers_and_lists(self, ptx):
        count = Poisson(Gamma(Uniform(1, 2), 1))
        total = Binomial(count, 0.3) + Hypergeometric(count + 9, 4, 5) + bootstrap([1, 2, 4], "median(x)")
        assert ".entry" in self.paths_ptx(ptx, total)

    def test_samplers_that_are_called_ahead_of_the_step(self, ptx):
        assert ".entry" in self.paths_ptx(ptx, Binomial(Poisson(Gamma(Uniform(1, 2), 1)), 0.3))

    def test_sums(self, ptx):
        from procs.simulation.places import device

        assert ".entry" in ptx(device.sums_kernel.py_func, device.Summing(*[0] * len(device.Summing._fields)))

    def test_every_function_of_a_formula(self, ptx):
        from procs.simulation.places import device

        calls = [*(f"{name}(x)" for name in _CALLS.values()), "x ** x", "power(x, x)", "picked(at, at, x, True, False)"]
        kernel = defined(f"def kernel(at, x): store(at, 0, {' + '.join(calls)})", device._names())
        assert ".entry" in ptx(kernel, 0, 0.0)
