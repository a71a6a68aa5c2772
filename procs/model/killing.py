"""A discount as the chance that an event of that rate has not come (Feynman and Kac)."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError
from procs.formulas.groups import guard_and_value
from procs.formulas.nodes import Equal, Where
from procs.formulas.symbols import State
from procs.formulas.trees import contains
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, Jump, World
from procs.model.monitors import Accumulated, At, First, Monitor, is_random


def with_killing(value: Expr, world: World) -> tuple[Expr, World] | None:
    """For a value with a factor exp(−∫ g) or exp(−g·T), and one source in continuous time."""
    if len(world.sources) != 1 or not isinstance(flow := world.sources[0].dynamics, Flow) or flow.scheduled:
        return None
    (source,), killed = world.sources, State.new("ended")
    event, inner = guard_and_value(value)
    for factor in sympy.Mul.make_args(inner):
        base, exponent = factor.as_base_exp()
        scale, total = exponent.as_independent(At, First, as_Add=False)
        if is_random(base) or is_random(scale):
            continue
        hazard = -scale * sympy.expand_log(sympy.log(base), force=True)
        if isinstance(total, At) and isinstance(total.args[0], Accumulated):
            hazard, total = hazard * total.args[0].args[0], total.args[1]
        elif not isinstance(total, First):
            continue
        if hazard.is_negative or contains(hazard, Monitor | Draw):
            continue
        jumps = (
            *(attrs.evolve(jump, to=(*jump.to, killed)) for jump in flow.jumps),
            Jump(Where(Equal(killed, 0), hazard, 0), (*source.coordinates, S.One)),
        )
        wider = attrs.evolve(
            source,
            coordinates=(*source.coordinates, killed),
            start=(*(source.start or ()), S.Zero),
            dynamics=Flow((*flow.drift, S.Zero), tuple((*row, S.Zero) for row in flow.noise), jumps),
        )
        survives = Where(event, Where(Equal(At(killed, total), 0), inner / factor, 0), 0)
        return survives, World((wider,), world.requirements)
    return None


@contextlib.contextmanager
def unless_negative() -> Iterator[None]:
    """A rate of killing that turns out negative in some state is no fault of the model."""
    try:
        yield
    except ModelError:
        raise Declined("its discount rate can be negative") from None
