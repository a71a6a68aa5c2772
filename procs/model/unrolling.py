"""Short lists written out: each item of a coordinate or of a draw becomes one of its own.

The exact methods can then read the model, and the simulator can run many paths side by side.
"""

from __future__ import annotations

from collections.abc import Sequence

from sympy import Expr, Tuple

from procs.errors import Declined, ModelError
from procs.formulas.lists import SHORT, Listing, Reduction, Speller, length_of
from procs.formulas.symbols import Internal
from procs.formulas.trees import nodes
from procs.model.dynamics import Source, Stepping, World


def _is_looped(node: Expr) -> bool:
    if isinstance(node, Reduction):
        return not isinstance(node.args[0], Listing)
    return isinstance(node, Internal) and node.length > 0


def _sourced(formulas: Sequence[Expr], world: World) -> list[Expr]:
    return [*formulas, *(one for source in world.sources for one in (*source.coordinates, *source.formulas))]


def require_no_lists(formulas: Sequence[Expr], world: World) -> None:
    if any(map(_is_looped, nodes(*_sourced(formulas, world)))):
        raise Declined("it works on a list that is too long to write out, or that has not been given")


def unrolled(formulas: Sequence[Expr], world: World, longest: int = SHORT) -> tuple[list[Expr], World]:
    """A formula that is a short list gives one for each item. `longest` applies where no coordinate is a list."""
    if not any(isinstance(node, Reduction | Listing) or _is_looped(node) for node in nodes(*_sourced(formulas, world))):
        return list(formulas), world
    has_lists = any(state.length for source in world.sources for state in source.coordinates)
    spell = Speller(SHORT if has_lists else longest)

    def spread(source: Source, values: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(
            item
            for state, value in zip(source.coordinates, values, strict=True)
            for item in (
                [spell.item(value, k) for k in range(state.length)] if spell.is_short(state) else [spell(value)]
            )
        )

    def item_by_item(source: Source) -> Source:
        if not isinstance(source.dynamics, Stepping) or source.start is None:
            return source.rewritten(spell)
        following = Stepping(spread(source, source.dynamics.following))
        return Source(spread(source, source.coordinates), spread(source, source.start), following, source.labels)

    items = [item for formula in formulas for item in spell.items(formula)]
    return items, World(tuple(map(item_by_item, world.sources)), world.requirements)


def written_out(formula: Expr, world: World) -> tuple[Expr, World]:
    """For the exact methods, which can afford longer lists, and cannot do without the items."""
    parts, world = unrolled(formula.args if isinstance(formula, Tuple) else [formula], world, 10 * SHORT)
    if not isinstance(formula, Tuple) and len(parts) > 1:
        raise Declined("it is a list. Ask about an item, or about the sum() or mean()")
    require_no_lists(parts, world)
    return Tuple(*parts) if isinstance(formula, Tuple) else parts[0], world


def require_matching_lengths(source: Source) -> None:
    if not isinstance(source.dynamics, Stepping):
        if any(map(length_of, source.formulas)):
            raise ModelError("in continuous time a coordinate is one number, not a list. Reduce lists with sum().")
        return
    for values in (source.start or (), source.dynamics.following):
        for state, value in zip(source.coordinates, values, strict=False):
            if length_of(value) not in (0, state.length):
                has = f"has {state.length} items" if state.length else "is one number"
                raise ModelError(
                    f"{state} {has}, but is given a list of {length_of(value)}. Reduce it, as with sum(); or, in "
                    "a chain with update= or in a sampler, start the coordinate at a list of that length."
                )
