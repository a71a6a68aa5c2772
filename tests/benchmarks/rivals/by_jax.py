"""JAX by hand: mostly one compiled loop over time, which moves all paths as an array."""

import jax
import jax.numpy as jnp
import numpy as np
from by_hand.steps import alias_table
from jax import lax, random
from jobs import DENSE
from racing import long_run_mean_of, mean_of, share_of

jax.config.update("jax_enable_x64", True)


def compiled(summary):
    """Make a job of a function of a random key. It is traced once, in the first run."""

    def job(function):
        fast = jax.jit(function)
        return lambda seed: summary(np.asarray(fast(random.key(seed))))

    return job


def after(steps, move, start, key):
    """The last state, where `move` takes a state, the step's number and a key."""
    return lax.fori_loop(0, steps, lambda step, state: move(state, step, random.fold_in(key, step)), start)


@compiled(mean_of)
def ruin(key):
    """One path at a time, with 512 coins a draw: an array of paths would have to wait for its longest."""

    def is_playing(fortune):
        return (fortune > 0) & (fortune < 100)

    def bet(fortune, is_won):
        return fortune + is_playing(fortune) * jnp.where(is_won, 1, -1), None

    def many_bets(state):
        fortune, key = state
        key, coins = random.split(key)
        return lax.scan(bet, fortune, random.bernoulli(coins, 0.49, (512,)))[0], key

    def game(key):
        return lax.while_loop(lambda state: is_playing(state[0]), many_bets, (50, key))[0] == 100

    return lax.map(game, random.split(key, 40_000))


@compiled(mean_of)
def dense_chain(key):
    height, alias = (jnp.array(table) for table in zip(*map(alias_table.py_func, DENSE), strict=True))

    def move(state, _, key):
        x, total = state
        spot = 100 * random.uniform(key, x.shape)
        column = spot.astype(int)
        return jnp.where(spot - column < height[x, column], column, alias[x, column]), total + x

    return after(1000, move, (jnp.zeros(20_000, int), jnp.zeros(20_000, int)), key)[1]


@compiled(lambda values: mean_of(values[-1] ** 2))
def stored_paths(key):
    def move(x, key):
        return x + 0.001**0.5 * random.normal(key, x.shape), x

    return lax.scan(move, jnp.zeros(30_000), random.split(key, 1001))[1]


def euler_squares(drift, key):
    def move(x, step, key):
        return x + 0.01 * drift(0.01 * step, x) + 0.1 * random.normal(key, x.shape)

    return after(1000, move, jnp.zeros(25_000), key) ** 2


@compiled(mean_of)
def double_well(key):
    return euler_squares(lambda _, x: x - x**3, key)


@compiled(mean_of)
def sine_drift(key):
    return euler_squares(lambda t, x: jnp.cos(t) - jnp.sin(x), key)


@compiled(mean_of)
def asian_option(key):
    def move(state, _, key):
        price, area = state
        later = price * jnp.exp((0.05 - 0.2**2 / 2) * 0.004 + 0.2 * 0.004**0.5 * random.normal(key, price.shape))
        return later, area + 0.004 * (price + later) / 2

    return jnp.maximum(after(250, move, (jnp.full(100_000, 100.0), jnp.zeros(100_000)), key)[1] - 100, 0)


def log_target(x):
    return -((x * x - 1) ** 2)


def metropolis_draws(key, shape):
    keys = random.split(key)
    return random.normal(keys[0], shape), random.exponential(keys[1], shape)


def metropolis_step(x, jump, slack):
    return jnp.where(log_target(x) - log_target(x + jump) < slack, x + jump, x)


@compiled(mean_of)
def many_chains(key):
    def move(x, _, key):
        return metropolis_step(x, *metropolis_draws(key, x.shape))

    return after(1000, move, jnp.zeros(10_000), key) ** 2


@compiled(long_run_mean_of)
def long_chain(key):
    """All the draws are made first, as arrays."""
    return lax.scan(lambda x, draws: (metropolis_step(x, *draws), x * x), 0.0, metropolis_draws(key, (5_000_000,)))[1]


@compiled(lambda inside: share_of(int(inside), 80_000_000))
def darts(key):
    def throw(inside, _, key):
        x, y = random.uniform(key, (2, 10_000))
        return inside + jnp.sum(x * x + y * y < 1)

    return after(8000, throw, 0, key)
