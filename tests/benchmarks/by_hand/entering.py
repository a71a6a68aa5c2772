"""How a loop is compiled, and entered under the name of its job in `jobs.py`."""

import numba
import numpy as np

compiled = numba.njit(fastmath=True, error_model="numpy")
LOOPS = {}


def loop(summary, *arguments, name=None):
    """Enter a Numba loop in the race. It is called with a generator and `arguments`; `summary` makes its estimate."""

    def enter(function):
        fast = compiled(function)
        LOOPS[name or function.__name__] = lambda seed: summary(
            fast(np.random.Generator(np.random.SFC64(seed)), *arguments)
        )
        return function

    return enter
