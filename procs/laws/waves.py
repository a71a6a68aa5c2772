"""Means of sines and cosines of draws, from characteristic functions."""

from __future__ import annotations

import sympy
from sympy import Expr, S

from procs.formulas.trees import contains, find, linear_parts
from procs.laws.continuous import Gamma, Normal
from procs.laws.draw import Draw
from procs.laws.lattice import Binomial, Poisson

_MOST_WAVES, _HIGHEST_POWER = 4, 6
_PLAIN = Normal | Gamma | Poisson | Binomial  # whose generating functions have a value all along the imaginary axis


def mean_of_waves(formula: Expr) -> Expr | None:
    """For a polynomial in waves whose phases are linear in independent draws; None for any other formula."""
    draws, waves = find(Draw, formula), [wave for wave in find(sympy.sin | sympy.cos, formula) if contains(wave, Draw)]
    if not 0 < len(waves) <= _MOST_WAVES or not all(isinstance(d, _PLAIN) and not find(Draw, *d.args) for d in draws):
        return None
    lines = [linear_parts(wave.args[0], draws) for wave in waves]
    turns = [sympy.Dummy() for _ in waves]  # each stands for exp(i·phase)
    outline = formula.xreplace(
        {
            wave: (turn + 1 / turn) / 2 if isinstance(wave, sympy.cos) else (turn - 1 / turn) / (2 * sympy.I)
            for wave, turn in zip(waves, turns, strict=True)
        }
    )
    if None in lines or contains(outline, Draw) or not formula.is_polynomial(*waves):
        return None
    if any(power.exp > _HIGHEST_POWER for power in find(sympy.Pow, formula) if power.exp.is_Integer):
        return None
    total = S.Zero
    for term in sympy.Add.make_args(sympy.expand(outline)):
        weight, product = term.as_independent(*turns, as_Add=False)
        powers = product.as_powers_dict()
        phase = sympy.Add(*(powers.get(turn, 0) * wave.args[0] for wave, turn in zip(waves, turns, strict=True)))
        slopes, constant = linear_parts(phase, draws) or ({}, phase)
        transforms = (draw.mgf(sympy.I * slope) for draw, slope in slopes.items())
        total += weight * sympy.exp(sympy.I * constant) * sympy.Mul(*transforms)
    mean = sympy.re(sympy.expand_complex(total))
    return None if mean.has(sympy.re, sympy.im, sympy.arg, sympy.I) else mean
