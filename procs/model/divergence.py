"""Means that are infinite or do not exist, which no sum, integral or sample of floats can show.

The integrand is read far along each tail and very near each pole, in numbers of unlimited range. There it behaves
like c·xᵃ·(log x)ᵇ or changes faster, so three readings tell whether its integral diverges. Where they leave a doubt,
nothing is claimed.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping

import sympy
from sympy import Expr, Float, S, oo

from procs.errors import Declined, ModelError, Undefined
from procs.formulas.nodes import Call, Extreme, Modulo, Select, Where, is_condition
from procs.formulas.trees import contains, find, linear_parts, mentions, nodes, parameters, rewrite, substitute
from procs.laws.algebra import with_plain_normals
from procs.laws.averaging import known_moments
from procs.laws.continuous import Normal
from procs.laws.draw import Draw
from procs.laws.guards import guarded_draws
from procs.laws.heavy import HeavyTailed
from procs.laws.special import in_closed_form
from procs.model.messages import INFINITE_MEAN, NO_MEAN
from procs.model.monitors import Observation
from procs.model.query import Covariance, Density, Estimand, Mean, QuantileOf, Query

_DIGITS = 450
_DISTANCES = [Float(10, _DIGITS) ** exponent for exponent in (50, 100, 200)]
_LARGEST_CONSTANT, _LARGEST_EXPONENT = S(10) ** 25, Float("1e1000", _DIGITS)
_MOST_DRAWS, _TURNS, _FAR = 12, 5, 10**6
_UNREADABLE = Observation | Density | Call | sympy.sin | sympy.cos | sympy.tan | Modulo

Approach = list[tuple[Expr, Expr]]  # points, each with its distance


@functools.lru_cache(maxsize=256)
def infinite_mean(formula: Expr) -> Expr | None:
    """oo or −oo, if that is seen to be the mean of a formula in draws. A mean that is seen not to exist is an error."""
    if is_condition(formula) or contains(formula, _UNREADABLE) or parameters(formula):
        return None
    formula = with_plain_normals(formula)
    draws = [draw for draw, _ in guarded_draws([formula])]
    if len(draws) > _MOST_DRAWS or any(node.is_Number and _is_extreme(node) for node in nodes(formula)):
        return None
    inner = set(find(Draw, *(parameter for draw in draws for parameter in draw.parameters)))
    signs: set[int] = set()
    try:
        suspects = [one for one in draws if one not in inner and _may_diverge(formula, one)]
        for draw, turn in itertools.product(suspects, range(_TURNS if len(draws) > 1 else 1)):
            signs |= _divergent_signs(formula, draw, _typical([one for one in draws if one != draw], turn))
        if len(endless := [one for one in suspects if one.support()[1] is oo]) > 1:
            signs |= _signs_along_rays(formula, endless, _typical([one for one in draws if one not in endless], 0))
    except (Declined, ModelError):
        return None
    if len(signs) == 2:
        raise Undefined(NO_MEAN)
    # With several draws, the part of the other sign may diverge where nothing was read.
    return next((sign * oo for sign in signs if len(draws) == 1 or _has_sign(formula, sign)), None)


def with_infinite_answers(query: Query) -> Query:
    """The question, with oo in place of each mean or variance that is seen to be infinite."""

    def answer(estimand: Estimand) -> Expr | None:
        if isinstance(estimand, QuantileOf):
            return None
        products = estimand.products(estimand.variables)
        means = {product: infinite_mean(Where(estimand.given, product, 0)) for product in products}
        if isinstance(estimand, Mean):
            return means[products[0]]
        if any(means[variable] is not None for variable in estimand.variables):
            raise Undefined(INFINITE_MEAN)
        if not isinstance(estimand, Covariance) and any(mean is not None for mean in means.values()):
            raise Undefined("a variance is infinite, so there is no correlation.")
        return means[products[2]]

    answers = {estimand: value for estimand in query.estimands if (value := answer(estimand)) is not None}
    return Query(substitute(query.formula, answers), query.world)


def _is_extreme(number: Expr) -> bool:
    return not number.is_finite or (number != 0 and not 1 / _LARGEST_CONSTANT < abs(number) < _LARGEST_CONSTANT)


def _may_diverge(formula: Expr, draw: Draw) -> bool:
    if not draw.has_moment_formulas or (draw.is_lattice and draw.support()[1] is not oo):
        return False
    powers = (node.as_base_exp() for node in find(sympy.Pow | sympy.exp, formula) if mentions(node, [draw]))
    is_steep = not all(_is_gentle(base, exponent, draw) for base, exponent in powers)
    return is_steep or isinstance(draw, HeavyTailed) or contains(formula, sympy.gamma | sympy.factorial | sympy.cosh)


def _is_gentle(base: Expr, exponent: Expr, draw: Draw) -> bool:
    """A positive power; or the exponential of a multiple of a normal draw, which its tail always outweighs."""
    if isinstance(draw, Normal) and base is sympy.E and (line := linear_parts(exponent, [draw])) is not None:
        return all(slope.is_number for slope in line[0].values())
    return bool(exponent.is_Number and exponent > 0)


def _typical(draws: list[Draw], turn: int) -> dict[Expr, Expr]:
    """A value of each draw at which its density is above 0: an unremarkable one, or on the last turns an extreme."""
    values: dict[Expr, Expr] = {}
    for k, draw in enumerate(draws):
        law = _given(draw, values)
        (low, high), share = law.support(), sympy.Rational((37 * turn + 23 * k + 17) % 101 + 1, 103)
        if law.is_lattice:
            value = min(low + (turn + k) % 3, high)
        elif turn >= _TURNS - 2:
            end, inward = (low, 1) if turn % 2 else (high, -1)
            value = end + inward * share * min(high - low, 1) / _FAR if end.is_finite else -inward * _FAR * (1 + share)
            value += low if end is oo and low.is_finite else 0
        elif high is oo:
            value = 8 * share - 4 if low is -oo else low + 4 * share
        else:
            value = low + (high - low) * share
        if law.is_lattice and not law.log_density(value).evalf().is_finite:
            raise Declined
        values[draw] = value if law.certain_value() is S.NaN else law.certain_value()
    return values


def _given(draw: Draw, values: Mapping[Expr, Expr]) -> Draw:
    return draw.func(draw.identity, *(substitute(parameter, values) for parameter in draw.parameters))


def _divergent_signs(formula: Expr, draw: Draw, others: Mapping[Expr, Expr]) -> set[int]:
    x, law = sympy.Dummy(real=True), _given(draw, others)
    if law.certain_value() is not S.NaN:
        return set()
    function = in_closed_form(substitute(formula, {**others, draw: x}))
    sides = _by_parity(function, x) if law.is_lattice else {function}
    return {sign for side in sides for sign in _signs_on(_approaches(side, law, x), side, law.log_density(x), x)}


def _by_parity(function: Expr, x: Expr) -> set[Expr]:
    """The function at even and at odd values, without powers of a negative number."""
    waves = [power for power in find(sympy.Pow, function) if power.base.is_negative and power.exp.has(x)]
    if not all(
        (line := linear_parts(wave.exp, [x])) and line[0][x].is_Integer and line[1].is_Integer for wave in waves
    ):
        return {function}
    return {
        function.xreplace({wave: (-1) ** wave.exp.subs(x, odd) * (-wave.base) ** wave.exp for wave in waves})
        for odd in (0, 1)
    }


def _signs_along_rays(formula: Expr, draws: list[Draw], others: Mapping[Expr, Expr]) -> set[int]:
    """Draws may be harmless one at a time and not together, as in exp(Y·Z).

    Each ray lies a little off a diagonal, so what happens along it happens in a whole cone.
    """
    x, laws, signs = sympy.Dummy(real=True), [_given(draw, others) for draw in draws], set[int]()
    if any(law.certain_value() is not S.NaN for law in laws):
        return signs
    for turned in (None, *(law for law in laws if law.support()[0] is -oo)):
        scales = (law.parameters[1] if isinstance(law, Normal) else S.One for law in laws)
        ray = [x * scale * (1 + sympy.Rational(k * k, 997)) for k, scale in enumerate(scales)]
        ray = [-place if law == turned else place for law, place in zip(laws, ray, strict=True)]
        function = in_closed_form(substitute(formula, {**others, **dict(zip(draws, ray, strict=True))}))
        logarithm = sympy.Add(*(law.log_density(place) for law, place in zip(laws, ray, strict=True)))
        signs |= _signs_on([[(distance, distance) for distance in _DISTANCES]], function, logarithm, x)
    return signs


def _signs_on(approaches: Iterable[Approach], function: Expr, log_density: Expr, x: Expr) -> set[int]:
    """The sign of the function on each approach along which its integral diverges."""
    if any(power.base.is_negative and power.exp.has(x) for power in find(sympy.Pow, function)):
        return set()
    logarithm, signs = log_density.as_independent(x, as_Add=True)[1], set()
    for approach in approaches:
        values = [_read(function, x, point) for point, _ in approach]
        if not all(value.is_Number and value.is_finite and value != 0 for value in values):
            continue
        # The log of the mass in a stretch whose length is in proportion to its distance.
        heights = [_read(logarithm, x, point) for point, _ in approach]
        first, second, third = masses = [
            sympy.log(abs(Float(value, _DIGITS))) + height + sympy.log(width)
            for value, height, (_, width) in zip(values, heights, approach, strict=True)
        ]
        if not all(mass.is_Number and mass.is_finite for mass in masses) or first < -(_LARGEST_CONSTANT**2):
            continue
        noise = abs(heights[-1]) / 10 ** (_DIGITS - 10) - 1e-12
        if second - first > noise and (third - second) - (second - first) > noise:
            signs.add(1 if values[-1] > 0 else -1)
    return signs


def _approaches(function: Expr, law: Draw, x: Expr) -> Iterator[Approach]:
    """Points that run off to an infinite end, or close in on a finite one or on a pole."""
    low, high = law.support()
    for end in (low, high):
        if end.is_infinite:
            yield [(sympy.sign(end) * distance, distance) for distance in _DISTANCES]
    if law.is_lattice:
        return
    divisors = (power.base for power in find(sympy.Pow, function) if power.exp.is_negative)
    lines = (linear_parts(part.args[0] if isinstance(part, sympy.Abs) else part, [x]) for part in divisors)
    poles = {-line[1] / line[0][x] for line in lines if line and line[0]}
    for place in {low, high, *poles} - {oo, -oo}:
        for side in (-1, 1):
            points = [(place.evalf(_DIGITS) + side / distance, 1 / distance) for distance in _DISTANCES]
            if low.evalf(_DIGITS) < points[0][0] < high.evalf(_DIGITS):
                yield points


def _read(formula: Expr, x: Expr, point: Expr) -> Expr:
    """An exponent that is too large even for these numbers is cut down, which understates any growth."""

    def rule(node: Expr) -> Expr | None:
        if node == x or (node.is_number and not node.is_Number):
            return point if node == x else node.evalf(_DIGITS)
        if not isinstance(node, sympy.Pow | sympy.exp | sympy.cosh | sympy.sinh | sympy.gamma | sympy.factorial):
            return None
        *others, size = (rewrite(part, rule) for part in node.args)
        if not size.is_Number or size is S.NaN:
            return S.NaN
        return node.func(*others, max(min(size, _LARGEST_EXPONENT), -_LARGEST_EXPONENT))

    return rewrite(formula, rule)


def _has_sign(formula: Expr, sign: int) -> bool:
    """Whether its part of the other sign is seen to have a finite mean."""
    draws = find(Draw, formula)
    if all(_has_moments(draw) and _is_polynomial(formula, draw) for draw in draws):
        return True
    if formula.is_Add or isinstance(formula, Where | Select):
        parts = formula.args if formula.is_Add else formula.args[1:]
        return all(_has_sign(part, sign) for part in parts)
    if isinstance(formula, Extreme):
        verdicts = (_has_sign(part, sign) for part in formula.args)
        return any(verdicts) if formula.direction == sign else all(verdicts)
    symbols = {
        draw: sympy.Dummy(real=True, nonzero=True, positive=draw.is_extended_nonnegative or None) for draw in draws
    }
    return bool((sign * formula.xreplace(symbols)).is_extended_nonnegative)


def _is_polynomial(formula: Expr, draw: Draw) -> bool:
    terms = known_moments(formula, draw)
    return terms is not None and all(base == 1 for _, base in terms)


def _has_moments(draw: Draw) -> bool:
    return not isinstance(draw, HeavyTailed) and not find(Draw, *draw.parameters)
