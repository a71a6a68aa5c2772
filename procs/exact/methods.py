"""The exact methods, in the order in which they are tried: those that read structure before those that list states."""

from procs.exact.exits import exit_from_interval
from procs.exact.finite import finite_state
from procs.exact.increments import independent_increments
from procs.exact.long_run import limit_of_finite_chain
from procs.exact.moments import polynomial_moments
from procs.exact.splitting import after_one_step, independent_factors, linearity, on_an_earlier_draw
from procs.exact.static import static

METHODS = (
    independent_factors,
    static,
    exit_from_interval,
    polynomial_moments,
    independent_increments,
    finite_state,
    limit_of_finite_chain,
    after_one_step,
    on_an_earlier_draw,
    linearity,
)
