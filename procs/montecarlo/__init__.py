"""Monte Carlo: how many draws are needed, integrals as means, running means, and the bootstrap."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from procs.montecarlo.integration import integrate
from procs.montecarlo.planning import chebyshev_bound, margin_of_error, sample_size
from procs.montecarlo.resampling import bootstrap

# The names that a spec may call.
PUBLIC: dict[str, Callable[..., Any]] = {
    public.__name__: public for public in (chebyshev_bound, sample_size, margin_of_error, integrate, bootstrap)
}
