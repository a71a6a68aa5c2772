"""The exact methods, in the order in which they are tried: those that read structure before those that list states."""

from procs.exact.birth_death import limit_of_ladder
from procs.exact.branching import by_generating_function
from procs.exact.exits import exit_from_interval
from procs.exact.finite import large_finite_state, small_finite_state
from procs.exact.increments import independent_increments
from procs.exact.long_run import limit_of_finite_chain
from procs.exact.moments import limit_of_moments, polynomial_moments
from procs.exact.optional_stopping import stopped_mean
from procs.exact.reflection import by_reflection, law_of_the_maximum
from procs.exact.splitting import (
    after_one_step,
    from_a_known_state,
    independent_factors,
    linearity,
    on_an_earlier_draw,
    with_certain_times,
)
from procs.exact.static import static

METHODS = (
    independent_factors,
    static,
    exit_from_interval,
    polynomial_moments,
    independent_increments,
    by_generating_function,
    small_finite_state,
    law_of_the_maximum,
    limit_of_ladder,
    limit_of_moments,
    limit_of_finite_chain,
    stopped_mean,
    by_reflection,
    with_certain_times,
    from_a_known_state,
    after_one_step,
    on_an_earlier_draw,
    large_finite_state,
    linearity,
)
