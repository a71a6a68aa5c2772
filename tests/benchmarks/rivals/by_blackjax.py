"""blackjax's random-walk Metropolis kernel, scanned over steps and mapped over chains."""

import blackjax
import jax
import jax.numpy as jnp
from jobs import CURED, DOSES
from racing import long_run_mean_of, mean_of
from rivals.by_jax import compiled, log_target


def run(log_density, spread, start, steps, key):
    """The last position, and all of them. The compiler drops whichever goes unused."""
    sampler = blackjax.additive_step_random_walk.normal_random_walk(log_density, jnp.array(spread))

    def move(state, key):
        state, _ = sampler.step(key, state)
        return state, state.position

    last, trace = jax.lax.scan(move, sampler.init(jnp.array(start)), jax.random.split(key, steps))
    return last.position, trace


@compiled(mean_of)
def many_chains(key):
    return jax.vmap(lambda key: run(log_target, 1.0, 0.0, 1000, key)[0])(jax.random.split(key, 10_000)) ** 2


@compiled(long_run_mean_of)
def long_chain(key):
    return run(log_target, 1.0, 0.0, 5_000_000, key)[1] ** 2


def log_posterior(position):
    log_odds = position[0] + position[1] * DOSES
    return jnp.sum(CURED * log_odds - jnp.log(1 + jnp.exp(log_odds))) - jnp.sum(position**2) / 200


@compiled(long_run_mean_of)
def logistic(key):
    return jax.vmap(lambda key: run(log_posterior, 0.1, [0.0, 1.0], 5000, key)[1][:, 1])(jax.random.split(key, 4))
