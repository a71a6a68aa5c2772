"""What processes, variables and questions share: a formula, the world it speaks of, arithmetic and `subs`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar

import attrs
import numpy as np
import sympy
from sympy import Expr, S

from procs.display.expressions import typeset, variable_repr
from procs.errors import FormulaError, ModelError, UsageError, exhaustion_as, suggestion
from procs.formulas.lists import length_of
from procs.formulas.nodes import AllOf, AnyOf, Condition, Equal, Point, Select, Unequal
from procs.formulas.numbers import number
from procs.formulas.operations import (
    FUNCTIONS,
    REDUCTIONS,
    Operand,
    Operation,
    apply,
    as_formula,
    elementwise,
    is_list,
)
from procs.formulas.printing import brief
from procs.formulas.reading import Names, Text, read
from procs.formulas.requirements import Requirement, checked
from procs.formulas.stand_ins import StandIn
from procs.formulas.trees import by_name, contains, operated, parameter_names
from procs.laws.guards import draw_requirements
from procs.model.dynamics import World
from procs.model.monitors import is_random
from procs.model.unrolling import require_matching_lengths

Same = TypeVar("Same", bound="Expression")  # Jedi, which completes in IPython, reads `Self` as the base class

# The functions that a formula may call. The modules that define laws and questions add theirs.
VOCABULARY: dict[str, Callable[..., Any]] = FUNCTIONS | REDUCTIONS


class OpenNames:
    """In Python, any free name in a formula is a parameter."""

    def value(self, name: str) -> Any:
        return sympy.Symbol(name)

    def function(self, name: str) -> Callable[..., Any]:
        if name not in VOCABULARY:
            raise FormulaError(f"there is no function {name}().{suggestion(name, VOCABULARY)}")
        return VOCABULARY[name]

    def defines(self, name: str) -> bool:
        return False


def names_of(text: str) -> Names:
    return text.names if isinstance(text, Text) else OpenNames()


def resolved(value: Any, local: Mapping[str, Any] | None = None) -> Any:
    """A value, with a string read as a formula."""
    while isinstance(value, str):
        value = read(value, names_of(value), local)
    return value


@attrs.frozen(eq=False, repr=False, slots=False)
class Expression(Operand):
    """If `labels` is set, the formula is a position among them. `fields` names the coordinates of a state."""

    formula: Expr
    world: World = attrs.field(factory=World)
    labels: tuple[Any, ...] | None = None
    fields: tuple[str, ...] = ()

    _rank = 1
    _noun: ClassVar[str] = "a number"
    _members: ClassVar[tuple[str, ...]] = ("subs",)  # what a formula may reach with a dot

    @classmethod
    def _of(
        cls, formula: Expr, world: World, labels: tuple[Any, ...] | None = None, fields: tuple[str, ...] = ()
    ) -> Any:
        """The plain member of this family that has the formula."""
        return cls._bare(formula, world, labels, fields)

    @classmethod
    def _bare(cls, *parts: Any) -> Self:
        """An instance made without its constructor."""
        instance = object.__new__(cls)
        Expression.__init__(instance, *parts)
        return instance

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return variable_repr(type(self).__name__, self.formula, self.world, self.labels)

    def _repr_latex_(self) -> str | None:
        return typeset(self.formula, self.world, self.labels)

    def __bool__(self) -> bool:
        raise UsageError(
            f"{self._noun} is neither true nor false. Join conditions with &, | and ~, in brackets, as in "
            "(0 < X) & (X < 5); choose with where(condition, a, b); and use minimum() or maximum()."
        )

    def __iter__(self) -> Any:
        raise UsageError(f"{self._noun} cannot be looped over. For values, use sample(); for membership, isin().")

    def __float__(self) -> float:
        raise UsageError(
            f"{self._noun} is not a number. Use procs's own functions, such as procs.exp, or ask for E(...)."
        )

    def __getattr__(self, name: str) -> Any:
        fields = self.__dict__.get("fields", ())
        if name in fields:
            return self._coordinate(name)
        known = [*fields, *(one for one in dir(type(self)) if not one.startswith("_"))]
        raise AttributeError(f"{type(self).__name__} has no .{name}.{suggestion(name, known)}")

    def _coordinate(self, name: str) -> Any:
        part = self.formula.args[self.fields.index(name)] if isinstance(self.formula, Point) else self.formula
        return self._of(part, self.world)

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self.fields]

    @classmethod
    @functools.cache
    def _spoken(cls) -> tuple[str, ...]:
        return tuple(name for base in cls.__mro__ for name in vars(base).get("_members", ()))

    def _member(self, name: str) -> Any:
        known = (*self.fields, *self._spoken())
        if name not in known:
            raise FormulaError(f"{self._noun} has no .{name} in a formula.{suggestion(name, known)}")
        return self._coordinate(name) if name in self.fields else getattr(self, name)

    @exhaustion_as()
    def subs(self: Same, /, **values: Any) -> Same:
        """The same thing with values for parameters. It keeps its identity, so it still belongs with its kin."""
        known = parameter_names(self.formula, *self.world.formulas)
        for name in values:
            if name not in known:
                raise ModelError(f"there is no parameter {name!r} here.{suggestion(name, known) or ' It has none.'}")
        given = {name: constants(name, value) for name, value in values.items()}
        lists = by_name({name: value.formula for name, value in given.items() if length_of(value.formula)})
        others = by_name({name: value.formula for name, value in given.items()})

        def change(formula: Expr) -> Expr:
            return others(lists(formula))  # the lists go first, before a factor of 0 can hide one

        world = World.join([self.world.rewritten(change), *(value.world for value in given.values())])
        formula = change(self.formula)
        checked(draw_requirements([formula, *world.formulas]))
        for source in world.sources:
            require_matching_lengths(source)
        if contains(formula, type(S.ComplexInfinity)):
            raise ModelError(
                f"with {', '.join(f'{n} = {brief(v.formula)}' for n, v in given.items())} there is a division by 0."
            )
        return self._bare(formula, world, self.labels, self.fields)

    def _combine(self, operation: Operation, operands: Sequence[Any]) -> Any:
        expressions = [operand for operand in operands if isinstance(operand, Expression)]
        if any(operand.labels is not None for operand in expressions):
            world = World.join(self._admit(operand).world for operand in expressions)
            return self._of(_compare_labels(operation, *operands), world)
        if any(isinstance(operand, str) for operand in operands):
            return apply(operation, *map(resolved, operands))
        if states := [one for one in expressions if isinstance(one.formula, Point)]:
            return self._combine_points(operation, operands, states[0])
        if any(isinstance(operand, dict) for operand in operands) and self.fields:
            return self._combine_points(operation, operands, self)
        if any(map(is_list, operands)):
            return elementwise(operation, operands)
        parts = [self._admit(expression(operand)) for operand in operands]
        world = World.join(part.world for part in parts)
        return self._of(operated(operation, *(part.formula for part in parts)), world)

    def _admit(self, other: Expression) -> Expression:
        """An operand, in a form that can stand in this one's formula."""
        return other if isinstance(other, self._family()) else other._as_constant()

    @classmethod
    def _family(cls) -> type[Expression]:
        return next(base for base in cls.__mro__ if "_rank" in vars(base))

    def _as_constant(self) -> Expression:
        """This, as something that is fixed from the start of a path."""
        return self

    def _as_parameter(self) -> Expression:
        """This, as the parameter of a law, which may be read from a path."""
        return self._as_constant()

    def _combine_points(self, operation: Operation, operands: Sequence[Any], state: Expression) -> Any:
        parts = elementwise(operation, [coordinates_of(operand, state.fields) for operand in operands])
        if not isinstance(parts, list) or any(map(is_list, parts)):
            raise ModelError(f"a state here is a list of one number for each of {', '.join(state.fields)}.")
        world = World.join(part.world for part in parts)
        if operation in (Equal, Unequal):
            return self._of((AllOf if operation is Equal else AnyOf)(*(part.formula for part in parts)), world)
        if any(isinstance(part.formula, Condition) for part in parts):
            raise ModelError(
                f"this state has several coordinates. Use one of them: {', '.join(f'.{f}' for f in state.fields)}."
            )
        return self._of(Point(*(part.formula for part in parts)), world, None, state.fields)


def coordinates_of(value: Any, fields: tuple[str, ...]) -> Any:
    """A state as a list in the order of `fields`. Anything that is no state is given back."""
    if isinstance(value, Expression) and value.fields:
        return list(map(value._coordinate, value.fields))
    if isinstance(value, dict):
        if set(value) != set(fields):
            raise ModelError(f"a state here has the coordinates {', '.join(fields)}, not {', '.join(map(str, value))}.")
        return [value[field] for field in fields]
    return value


def expression(value: Any, local: Mapping[str, Any] | None = None) -> Expression:
    value = resolved(value, local)
    if isinstance(value, Expression):
        return value
    return Expression(value.formula if isinstance(value, StandIn) else number(value))


def constant(name: str, value: Any, local: Mapping[str, Any] | None = None, of_a_law: bool = False) -> Expression:
    """An argument that is a number, a formula, or a variable that is drawn once a path. A law takes any variable."""
    try:
        result = expression(value, local)
        result = result._as_parameter() if of_a_law else result._as_constant()
    except ModelError as error:
        raise type(error)(f"{name}: {error}") from None
    if result.labels is not None or isinstance(result.formula, Point):
        raise ModelError(f"{name} must be a number, not a label or a point.")
    if result.formula is S.NaN or result.formula is S.ComplexInfinity:
        raise ModelError(f"{name} is undefined. Look for a division by 0.")
    return result


def constants(name: str, value: Any, of_a_law: bool = False) -> Expression:
    """A `constant`, or a list of them as one formula."""
    try:
        value = resolved(value)
        if hasattr(value, "to_numpy"):
            value = value.to_numpy()
        if is_list(value):
            items = value if isinstance(value, np.ndarray) else list(map(resolved, value))
            if items.ndim > 1 if isinstance(items, np.ndarray) and items.dtype != object else any(map(is_list, items)):
                raise ModelError("a list must hold numbers, not other lists. Give each column a name of its own.")
            value = as_formula(items)
    except ModelError as error:
        raise type(error)(f"{name}: {error}") from None
    return constant(name, value, of_a_law=of_a_law)


def whole_number(name: str, value: Any, least: int = 1) -> int:
    result = constant(name, value).formula
    if not result.is_Integer or result < least:
        raise ModelError(f"{name} must be a whole number, at least {least}, but it is {brief(result)}.")
    return int(result)


def position_of(label: Any, labels: Sequence[Any]) -> int:
    if isinstance(labels, range) and type(label) is int and label in labels:
        return labels.index(label)
    names = [brief(known) for known in labels]
    name = str(label) if isinstance(label, str) else brief(number(label))
    if name not in names:
        raise ModelError(f"there is no state {name!r}.{suggestion(name, names)}")
    return names.index(name)


def _compare_labels(operation: Operation, *operands: Any) -> Expr:
    if operation not in (Equal, Unequal):
        raise ModelError(
            "these states are labels, so they can only be compared with == and !=, or with isin(). "
            "To give them numbers, use map(), or add up conditions such as 3*(X == 'a') + (X == 'b')."
        )
    own, other = sorted(operands, key=lambda one: getattr(one, "labels", None) is None)
    if not isinstance(other, Expression):
        return operation(own.formula, position_of(other, own.labels))
    if other.labels is None:
        raise ModelError("a label cannot be compared with a number that varies.")
    if other.labels == own.labels:
        return operation(own.formula, other.formula)
    places = (own.labels.index(label) if label in own.labels else -1 for label in other.labels)
    return operation(own.formula, Select(other.formula, *places))


def required(world: World, *requirements: Requirement) -> World:
    """A world that has these requirements too. Those on random values are left to the draws that use them."""
    return world.requiring(one for one in requirements if not is_random(one.holds))
