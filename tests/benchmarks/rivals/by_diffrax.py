"""diffrax, with Euler's method and `UnsafeBrownianPath`, the quick noise that it offers for fixed steps."""

import diffrax
import jax
import jax.numpy as jnp
import lineax
from racing import mean_of
from rivals.by_jax import compiled

PATHS = 25_000


def euler_squares(drift, key):
    """All paths form one system with diagonal noise."""
    noise = diffrax.UnsafeBrownianPath(jax.ShapeDtypeStruct((PATHS,), float), key)
    terms = diffrax.MultiTerm(
        diffrax.ODETerm(lambda t, x, _: drift(t, x)),
        diffrax.ControlTerm(lambda *_: lineax.DiagonalLinearOperator(jnp.ones(PATHS)), noise),
    )
    solution = diffrax.diffeqsolve(terms, diffrax.Euler(), 0, 10, 0.01, jnp.zeros(PATHS), adjoint=diffrax.ForwardMode())
    return solution.ys[-1] ** 2


@compiled(mean_of)
def double_well(key):
    return euler_squares(lambda _, x: x - x**3, key)


@compiled(mean_of)
def sine_drift(key):
    return euler_squares(lambda t, x: jnp.cos(t) - jnp.sin(x), key)
