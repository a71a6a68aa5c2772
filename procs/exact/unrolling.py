"""Values at fixed steps, written out as formulas in the draws of each step."""

from __future__ import annotations

from sympy import Expr, S, Tuple

from procs.exact.solver import NotMine, Solver
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, substitute
from procs.laws.draw import Draw, Once, redraw
from procs.model.dynamics import World
from procs.model.lowering import lower_processes
from procs.model.monitors import At, Observation

_MOST_STEPS = 1000  # of a sequence of independent draws
_MOST_LINKED_DRAWS = 4  # where each step builds on the last, every draw is one more nested integral


def step_by_step(solver: Solver, value: Expr, world: World) -> Expr:
    seen = find(Observation, value, skip=Observation)
    if not seen or world.is_continuous or not all(isinstance(one, At) and one.args[1].is_Integer for one in seen):
        raise NotMine
    leaves, times = list(dict.fromkeys(one.args[0] for one in seen)), {int(one.args[1]) for one in seen}
    system = lower_processes(leaves, world).without_unused()
    new = system.after_move(system.dynamics.formulas)
    fixed = {state for state, meaning in system.meanings.items() if isinstance(meaning, Draw)}
    is_memoryless = set(find(State, *(new[state] for state in system.coordinates))) <= {TIME, *fixed}
    draws = [draw for draw in find(Draw, *new.values()) if draw.is_fresh]
    is_bare = is_memoryless and not system.slots  # then only the steps that are read need be taken
    steps = sorted(times - {0}) if is_bare else range(1, max(times) + 1)
    if all(draw.is_lattice for draw in draws) and not (is_bare and len(steps) > 2):
        raise NotMine
    if len(steps) > _MOST_STEPS or (not is_memoryless and len(steps) * len(draws) > _MOST_LINKED_DRAWS):
        raise NotMine
    state, values = system.initial(), {}
    for time in (0, *steps):
        if time:
            fresh = redraw(Tuple(*new.values()), lambda draw: draw.is_fresh, Once)
            state = dict(zip(new, substitute(fresh, state | {TIME: S(time - 1)}).args, strict=True))
        if time in times:
            values |= {At(leaf, time): substitute(out, state) for leaf, out in zip(leaves, system.outputs, strict=True)}
    written = substitute(value, values)
    if contains(written, State | Observation):
        raise NotMine
    solver.note("Write each value as a formula in the draws that are made up to its step.")
    return solver.mean(written, world)
