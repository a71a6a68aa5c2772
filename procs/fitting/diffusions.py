"""Diffusions on a line, by their exact transition laws, given the first value of each path."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from procs.arrays import Floats
from procs.errors import DataError
from procs.fitting.likelihood import Estimates, best_on_a_scale, estimates, maximise

_LARGE = 40
# The terms of Debye's series: the coefficients of a polynomial, and then its divisor.
_DEBYE = (
    (3, -5, 24),
    (81, -462, 385, 1152),
    (30375, -369603, 765765, -425425, 414720),
    (4465125, -94121676, 349922430, -446185740, 185910725, 39813120),
)


class Steps(NamedTuple):
    before: Floats
    after: Floats
    gaps: Floats


def _normal(misses: Floats, variances: Floats) -> float:
    return float(-0.5 * np.sum(misses**2 / variances + np.log(2 * np.pi * variances)))


def _require_noise(variance: float, steps: Steps) -> None:
    if not variance * steps.gaps.mean() > 1e-26 * np.mean(steps.after**2):
        raise DataError("these values have no randomness about their trend, so a diffusion cannot be fitted to them.")


def brownian(steps: Steps) -> Estimates:
    moves, span, count = steps.after - steps.before, steps.gaps.sum(), len(steps.gaps)
    drift = moves.sum() / span
    misses = moves - drift * steps.gaps
    variance = np.mean(misses**2 / steps.gaps)
    _require_noise(variance, steps)
    errors = np.sqrt([variance / span, variance / (2 * count)])
    return estimates(
        {"drift": drift, "volatility": np.sqrt(variance)}, errors, _normal(misses, variance * steps.gaps), count
    )


def geometric_brownian(steps: Steps) -> Estimates:
    """The logarithm is a Brownian motion with drift − volatility²/2, and the density is over the value."""
    logs = Steps(np.log(steps.before), np.log(steps.after), steps.gaps)
    fit = brownian(logs)
    (trend, volatility), errors = fit.values.values(), fit.errors
    return estimates(
        {"drift": trend + volatility**2 / 2, "volatility": volatility},
        (np.hypot(errors["drift"], volatility * errors["volatility"]), errors["volatility"]),
        fit.log_likelihood - logs.after.sum(),
        fit.observations,
    )


def ornstein_uhlenbeck(steps: Steps) -> Estimates:
    """With e = exp(−reversion·gap), a step is to Normal(mean + (x − mean)·e, volatility²·(1 − e²)/(2·reversion))."""

    def log_likelihood(reversion: float, mean: float, volatility: float) -> float:
        lost, spread = _fading(reversion, steps.gaps)
        return _normal(moves - lost * (mean - steps.before), volatility**2 * spread)

    moves = steps.after - steps.before
    start = _reverting(steps, np.ones(len(moves)))
    return maximise(log_likelihood, start, len(moves), {"mean": float(steps.after.std())})


def _fading(reversion: float, gaps: Floats) -> tuple[Floats, Floats]:
    """1 − e, and (1 − e²)/(2·reversion)."""
    lost = -np.expm1(-reversion * gaps)
    return lost, lost * (2 - lost) / (2 * reversion)


def _reverting(steps: Steps, levels: Floats) -> dict[str, float]:
    """The best normal fit, where each step's variance is in proportion to its level. Only the reversion is sought."""
    moves = steps.after - steps.before

    def given(reversion: float) -> tuple[float, float, float]:
        lost, spread = _fading(reversion, steps.gaps)
        spread, pulled = spread * levels, moves + lost * steps.before
        mean = (lost / spread) @ pulled / ((lost / spread) @ lost)
        variance = np.mean((pulled - lost * mean) ** 2 / spread)
        _require_noise(variance * levels.mean(), steps)
        return -0.5 * float(np.log(variance * spread).sum()), float(mean), float(variance)

    low, high = 1e-4 / steps.gaps.sum(), 12 / float(np.quantile(steps.gaps, 0.05))
    reversion = best_on_a_scale(lambda reversion: given(reversion)[0], low, high, ratio=4)
    if reversion == low:
        raise DataError("these values show no pull towards a mean. Try Brownian or GeometricBrownian.")
    if reversion == high:
        raise DataError(
            "no value is like the one before it, so the reversion is too fast to measure at this spacing. "
            "The values look like independent draws."
        )
    _, mean, variance = given(reversion)
    return {"reversion": reversion, "mean": mean, "volatility": float(np.sqrt(variance))}


def cox_ingersoll_ross(steps: Steps) -> Estimates:
    """After a gap, the value over volatility²·(1 − e)/(4·reversion) is a noncentral chi-square."""

    def log_likelihood(reversion: float, mean: float, volatility: float) -> float:
        scales = volatility**2 * _fading(reversion, steps.gaps)[0] / (4 * reversion)
        centres = steps.before * np.exp(-reversion * steps.gaps)
        return _scaled_chi_square(steps.after, centres, scales, 4 * reversion * mean / volatility**2)

    start = _reverting(steps, steps.before + 0.1 * steps.before.mean())
    start["mean"] = max(start["mean"], 0.1 * steps.after.mean())
    return maximise(log_likelihood, start, len(steps.gaps))


def bessel(steps: Steps) -> Estimates:
    """After a gap, the square over the gap is a noncentral chi-square with `dim` degrees of freedom."""
    before, after, stretch = steps.before**2, steps.after**2, np.log(2 * steps.after).sum()
    start = max(np.sum(after - before) / steps.gaps.sum(), 2.0)
    fit = maximise(lambda dim: _scaled_chi_square(after, before, steps.gaps, dim) + stretch, {"dim": start}, len(after))
    if fit.values["dim"] <= 1:
        raise DataError(f"the best dim is {fit.values['dim']:.3g}, but a Bessel process needs one above 1.")
    return fit


def _scaled_chi_square(values: Floats, centres: Floats, scales: Floats, freedom: float) -> float:
    """The log-likelihood, where value/scale is a chi-square with noncentrality centre/scale."""
    x, shift, order = values / scales, np.maximum(centres / scales, 1e-200), freedom / 2 - 1
    logs = _log_scaled_bessel(order, np.sqrt(x * shift)) + order / 2 * np.log(x / shift)
    return float(np.sum(logs - (np.sqrt(x) - np.sqrt(shift)) ** 2 / 2 - np.log(2 * scales)))


def _log_scaled_bessel(order: float, z: Floats) -> Floats:
    """log(I(z)·exp(−z)). Where √(order² + z²) is large SciPy's underflows or is slow, but Debye's series is good."""
    from scipy.special import gammaln, ive

    root = np.hypot(order, z)
    squares, series = (order / root) ** 2, np.zeros(len(z))
    for *coefficients, divisor in reversed(_DEBYE):
        series = (series + np.polynomial.polynomial.polyval(squares, coefficients) / divisor) / root
    logs = order**2 / (root + z) - order * np.arcsinh(order / z) - np.log(2 * np.pi * root) / 2 + np.log1p(series)
    near, tiny = (root < _LARGE) & (z > 1e-6), (root < _LARGE) & (z <= 1e-6)
    logs[near] = np.log(ive(order, z[near]))
    logs[tiny] = order * np.log(z[tiny] / 2) - gammaln(order + 1) - z[tiny]
    return logs
