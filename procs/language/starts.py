"""The `start` of a process: a value, a law, a point, named coordinates, or a state of a matrix."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import sympy
from sympy import Expr

from procs.errors import ModelError
from procs.formulas.lists import length_of
from procs.formulas.nodes import AnyOf, Equal, Point, Select, components
from procs.formulas.operations import is_list
from procs.formulas.printing import brief
from procs.formulas.requirements import Requirement, finite
from procs.formulas.symbols import State
from procs.formulas.trees import find, substitute
from procs.language.distributions import Categorical
from procs.language.expressions import (
    Expression,
    constant,
    constants,
    coordinates_of,
    expression,
    position_of,
    required,
    resolved,
)
from procs.language.mixtures import mixture, numbered_fields
from procs.laws.averaging import outcomes
from procs.laws.draw import Fresh, redraw
from procs.laws.lattice import Row
from procs.laws.table import TransitionTable
from procs.model.dynamics import Source, World
from procs.model.monitors import is_random
from procs.model.unrolling import require_matching_lengths

_RESERVED = {"t", "formula", "world", "labels", "fields"}


class Start(NamedTuple):
    values: tuple[Expr, ...]
    fields: tuple[str, ...]
    world: World


def read_start(start: Any, owner: type[Expression]) -> Start:
    start = resolved(start)
    fields: tuple[str, ...] = ()
    if isinstance(start, Mapping):
        fields, values = tuple(map(str, start)), list(start.values())
        for name in fields:
            if not name.isidentifier() or name.startswith("_") or name in _RESERVED or hasattr(owner, name):
                raise ModelError(
                    f"{name!r} cannot name a coordinate, since X.{name} would mean something else or nothing. "
                    "(For a random start, write Categorical({...}).)"
                )
    elif is_list(start) and len(start) and all(map(is_list, start)):
        return read_start(mixture(start), owner)
    elif is_list(start):
        fields, values = numbered_fields(len(start)), list(start)
    elif isinstance(start, Expression) and isinstance(start.formula, Point):
        fields, values = start.fields, coordinates_of(start, start.fields)
    else:
        values = [start]
    if not values:
        raise ModelError("start needs at least one coordinate.")
    parts = [(constants if isinstance(start, Mapping) else constant)("start", value) for value in values]
    world = required(
        World.join(part.world for part in parts),
        *(finite("start", part.formula) for part in parts if not length_of(part.formula)),
    )
    return Start(tuple(part.formula for part in parts), fields, world)


def start_in_table(start: Any, table: TransitionTable) -> Start:
    """The position of the first state of a matrix."""
    states, is_labelled = table.states or range(table.size), table.labels is not None
    if isinstance(start, str) and is_labelled and (start in states or "(" not in start):
        return Start((sympy.Integer(position_of(start, states)),), (), World())
    start = resolved(start)
    if isinstance(start, Mapping):
        start = Categorical(start)
    elif is_list(start) and all(map(is_list, start)):
        start = Categorical(dict(start)) if is_labelled else mixture(start)
    elif is_list(start):
        if len(start) != table.size:
            raise ModelError(f"start has {len(start)} probabilities, but there are {table.size} states.")
        chosen = mixture([(k, weight) for k, weight in enumerate(start) if not _is_zero(weight)] or [(0, 0)])
        return Start((chosen.formula,), (), chosen.world)
    given = expression(start)._as_constant()
    if given.labels is not None:
        return Start((Select(given.formula, *(position_of(label, states) for label in given.labels)),), (), given.world)
    if given.formula.is_number:
        return Start((sympy.Integer(position_of(given.formula, states)),), (), given.world)
    if is_labelled:
        raise ModelError("start must be one of the states' labels, a Categorical of them, or a list of probabilities.")
    for _, (value,) in outcomes([given.formula], 10_000, lambda draw: True):
        if value.is_number:
            position_of(value, states)
    is_state = AnyOf(*(Equal(given.formula, state) for state in states))
    position = sympy.Add(*(k * Equal(given.formula, state) for k, state in enumerate(states)))
    requirement = Requirement("start", given.formula, is_state, f"be one of the states {brief(states[0])}, …")
    return Start((given.formula if table.states is None else position,), (), given.world.requiring([requirement]))


def _is_zero(weight: Any) -> bool:
    return not isinstance(weight, str | Expression) and weight == 0


def restarted(process: Expression, start: Any) -> Any:
    sources = process.world.behind(process.formula).sources
    if len(sources) != 1 or sources[0].begins_late:
        raise ModelError("starting_at() needs a process that is built on one chain or one diffusion.")
    (old,) = sources
    rows = find(Row, *old.dynamics.formulas)
    if rows and rows[0].parameters[1] == old.coordinates[0]:
        new = start_in_table(start, rows[0].table)
    elif components(process.formula) != old.coordinates:
        raise ModelError("call starting_at() on the underlying process, and build this one from the result.")
    else:
        given = coordinates_of(resolved(start), process.fields)
        is_named = (
            any(state.length for state in old.coordinates) and is_list(given) and len(given) == len(old.coordinates)
        )
        new = read_start(dict(zip(process.fields, given, strict=True)) if is_named else given, type(process))
    if len(new.values) != len(old.coordinates):
        raise ModelError(f"a start here has {len(old.coordinates)} coordinates, not {len(new.values)}.")
    renamed = {coordinate: State.new(coordinate.label, coordinate.length) for coordinate in old.coordinates}
    formulas = old.dynamics.formulas
    copies = redraw(substitute(sympy.Tuple(*formulas), renamed), lambda draw: draw.is_fresh, Fresh).args
    source = Source(
        tuple(renamed.values()),
        new.values,
        old.dynamics.rewritten(dict(zip(formulas, copies, strict=True)).__getitem__),
        old.labels,
    )
    require_matching_lengths(source)
    kept = tuple(one for one in process.world.requirements if not is_random(one.holds))
    world = World.join([World((source,), kept), new.world])
    return process._bare(substitute(process.formula, renamed), world, process.labels, process.fields)
