"""The way into the numeric methods."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable

import sympy
from sympy import Expr, oo

from procs.errors import Declined, Undefined
from procs.formulas.nodes import AllOf, AtMost, Call, Less, Lookup, Not, Where, is_condition
from procs.formulas.numbers import all_digits, to_float
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, nodes
from procs.laws.averaging import Averager
from procs.laws.draw import Draw
from procs.laws.guards import draw_requirements
from procs.model.combination import Combination
from procs.model.defects import require_no_explosion
from procs.model.dynamics import World
from procs.model.first_instant import require_a_clear_start
from procs.model.messages import INFINITE_MEAN
from procs.model.monitors import At, First, InTheLimit, Observation, is_late_draw, is_random
from procs.model.normal_form import normal_form
from procs.model.query import Estimand, Mean, QuantileOf, Query, prepared
from procs.model.rewards import minding_signs
from procs.model.spacing import lattice_spacing, least_whole
from procs.model.targets import Target
from procs.numeric import finite, grids, targets
from procs.numeric.truncation import Number, Unbounded

_TINY, _MOST_OUTCOMES = 1e-300, 2**24
ClosedForm = Callable[[Estimand, World], tuple[float, float]]  # a value and its error; it declines where there is none


def solve(query: Query, closed_form: ClosedForm) -> Number:
    try:
        parts = [_estimand(*prepared(estimand, query.world), closed_form) for estimand in query.estimands]
    except Unbounded:
        require_no_explosion(query.formula, query.world)
        raise
    return _combined(query.formula, dict(zip(query.estimands, parts, strict=True)))


def _combined(formula: Expr, parts: dict[Expr, Number]) -> Number:
    if formula in parts:
        return parts[formula]
    combination = Combination(formula, {key: part.value for key, part in parts.items()})
    error = sum(combination.effects([part.error for part in parts.values()])) + abs(combination.value) * 2.0**-52
    return Number(combination.value, error if math.isfinite(combination.value) else 0.0)


def _estimand(estimand: Estimand, world: World, closed_form: ClosedForm) -> Number:
    def evaluated(asked: Estimand) -> Number:
        return Number(*closed_form(asked, world))

    if (
        isinstance(estimand, QuantileOf)
        or grids.has_noise(world)
        or not world.sources
        or _breeds_for_ever(estimand, world)
    ):
        with contextlib.suppress(Declined):
            return evaluated(estimand)
        is_listable = world.sources or _has_few_outcomes(find(Draw, estimand))
        if not is_listable and not isinstance(estimand, QuantileOf):
            raise Declined("its sum or integral has too many dimensions, or a quadrature of it does not converge")
        return (
            _quantile(estimand, world, closed_form) if isinstance(estimand, QuantileOf) else _by_states(estimand, world)
        )
    try:
        return _by_states(estimand, world)
    except Declined as refusal:
        try:
            return evaluated(estimand)
        except Declined:
            raise refusal from None


def _breeds_for_ever(estimand: Estimand, world: World) -> bool:
    """Whether several coordinates set counts with no last value, up to no fixed time. Such states are dear to list."""
    rules = (formula for source in world.sources if len(source.coordinates) > 1 for formula in source.formulas)
    counts = (draw for draw in find(Draw, *rules) if draw.is_lattice and contains(draw, State))
    return not contains(estimand, At) and any(draw.support()[1] is oo for draw in counts)


def _has_few_outcomes(draws: list[Draw]) -> bool:
    """As far as can be told before listing them: a draw with no last value is cut where its mass ends."""
    counts = (len(draw.finite_values(_MOST_OUTCOMES) or [0]) for draw in draws)
    return all(draw.is_lattice for draw in draws) and math.prod(counts) <= _MOST_OUTCOMES


def _can_be_infinite(node: Expr) -> bool:
    """Whether this part of a formula can give an infinite value, other than by overflow."""
    if node.is_Pow:
        return not (node.exp.is_nonnegative or node.base.is_positive)
    return isinstance(node, First | InTheLimit | Call | Lookup | sympy.log | sympy.atanh) or node in (oo, -oo)


def _given_the_path(value: Expr, mean: Callable[[Expr], Number]) -> Expr:
    """The mean over the laws whose parameters are read from a path."""
    needs = AllOf(*(need.holds for need in draw_requirements([value]) if contains(need.holds, Observation)))
    if mean(Averager()(Not(needs), is_late_draw)).value != 0:
        raise Declined("a parameter that is read from a path does not always suit its law")
    if (averaged := Averager()(value, is_late_draw)).has(sympy.nan):
        raise Declined("given the path, it may have no mean")
    return averaged


def _by_states(estimand: Estimand, world: World) -> Number:
    require_a_clear_start(estimand, world)

    @functools.cache
    def mean(value: Expr) -> Number:
        value = normal_form(value, world)
        if any(map(is_late_draw, find(Draw, value))):
            return mean(_given_the_path(value, mean))
        if not is_random(value):
            return Number(to_float(value), 0.0)
        own = world.behind(value)
        if (target := Target.of(own)) is not None and contains(value, InTheLimit):
            return targets.mean(value, target, lambda: finite.mean(value, own))
        method = grids.mean_on_a_grid if grids.has_noise(own) else finite.mean
        found = minding_signs(lambda value: method(value, own), value, lambda found: math.isfinite(found.value))
        if math.isinf(found.value) and not any(map(_can_be_infinite, nodes(value))):
            raise Declined("its value is past the range of a float")
        return found

    given, variables = estimand.given, estimand.variables
    chance = mean(given)
    if chance.value <= chance.error:
        raise Declined("its condition is impossible, or too rare for a float")

    def on_the_condition(value: Expr) -> Number:
        return mean(AllOf(given, value) if is_condition(value) else Where(given, value, 0))

    if not isinstance(estimand, Mean):
        centres = [on_the_condition(variable).value / chance.value for variable in variables]
        if not all(map(math.isfinite, centres)):
            raise Undefined(INFINITE_MEAN)
        # A large mean would cost a variance its digits.
        variables = tuple(v - round(centre) * (abs(centre) > 100) for v, centre in zip(variables, centres, strict=True))
    products = estimand.products(variables)
    joint = {product: on_the_condition(product) for product in products}
    symbols, total = {product: sympy.Dummy() for product in joint}, sympy.Dummy()
    formula = estimand.from_means(*(symbols[product] / total for product in products))
    return _combined(formula, {symbols[product]: part for product, part in joint.items()} | {total: chance})


def _quantile(estimand: QuantileOf, world: World, closed_form: ClosedForm) -> Number:
    (variable,), level = estimand.variables, to_float(estimand.level)
    if (target := Target.of(world)) is not None and (found := targets.quantile(estimand, target)) is not None:
        return found

    @functools.cache
    def excess(value: Expr) -> Number:
        """The cdf less the level. Near 1 it comes from the upper tail, which has the digits."""
        is_high = level > 0.99 and value is not oo
        event = Less(value, variable) if is_high else (Less if value is oo else AtMost)(variable, value)
        chance, error = _estimand(*prepared(Mean(event, estimand.given), world), closed_form)
        return Number(to_float(1 - estimand.level) - chance if is_high else chance - level, error)

    if isinstance(variable, First) and sum(excess(oo)) < 0:
        return Number(math.inf, 0.0)
    spacing = lattice_spacing(variable, world)
    if spacing is not None:  # where the level is within the cdf's error of a step, either neighbour may be the answer
        low = least_whole(lambda k: sum(excess(k * spacing)) >= 0)
        high = least_whole(lambda k: excess(k * spacing).value >= excess(k * spacing).error)
        return Number(to_float(low * spacing), to_float((high - low) * spacing))
    return _crossing(lambda value: excess(all_digits(value)))


def _crossing(excess: Callable[[float], Number]) -> Number:
    """Where a rising function passes 0, within a width at whose ends its errors leave no doubt."""
    from scipy.optimize import brentq

    root = 0.0
    if abs(excess(0).value) > excess(0).error and not excess(-_TINY).value < 0 < excess(0).value:
        top = least_whole(lambda k: excess(k).value >= 0)
        root = brentq(lambda x: excess(x).value, top - 1, top, xtol=_TINY, rtol=1e-11, maxiter=200, disp=False)
    for share in (1e-10, 1e-7, 1e-4):
        width = share * (abs(root) or 1)
        below, above = excess(root - width), excess(root + width)
        if below.value + below.error < 0 <= above.value - above.error:
            return Number(root, width)
    raise Declined("its cdf is too flat at that level to be inverted")
