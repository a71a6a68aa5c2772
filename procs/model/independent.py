"""Many fixed values of a sequence of independent draws, restated as plain draws."""

from __future__ import annotations

from collections.abc import Sequence

from sympy import Expr, Tuple

from procs.formulas.nodes import Call
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, substitute
from procs.laws.draw import Once, redraw
from procs.model.dynamics import Stepping, World
from procs.model.monitors import At

_FEW = 8  # each value that is watched for along a path lengthens the code of every step


def with_plain_draws(variables: Sequence[Expr], world: World) -> Sequence[Expr]:
    """A source that is also read in any other way is left as it is."""
    for source in world.sources:
        if not isinstance(source.dynamics, Stepping):
            continue
        step, own = Tuple(*source.dynamics.following), source.coordinates
        seen = [at for at in find(At, *variables) if at.args[0] in own and at.args[1].is_Integer and at.args[1] > 0]
        if len(seen) <= _FEW or contains(step, State | Call) or mentions(step, [TIME]):
            continue
        times = dict.fromkeys(at.args[1] for at in seen)
        drawn = {time: redraw(step, lambda draw: draw.is_fresh, Once) for time in times}
        plain = substitute(Tuple(*variables), {at: drawn[at.args[1]][own.index(at.args[0])] for at in seen})
        if source not in world.behind(*plain).sources:
            variables = plain.args
    return variables
