"""The public names that a spec may call, besides the formula functions and the distributions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from procs.language.finding import find
from procs.language.laws import Law
from procs.language.process import first
from procs.language.questions import Corr, Cov, E, P, Quantile, Var
from procs.language.variables import is_stopping_time
from procs.processes.counting import Hawkes, PoissonProcess, RenewalProcess
from procs.processes.diffusions import Brownian, Diffusion
from procs.processes.jump_chains import BirthDeath, ContinuousMarkovChain, Queue, ReactionNetwork
from procs.processes.markov import MarkovChain
from procs.processes.martingale import Martingale
from procs.processes.named_diffusions import (
    Bessel,
    BrownianBridge,
    CoxIngersollRoss,
    GeometricBrownian,
    Heston,
    OrnsteinUhlenbeck,
)
from procs.processes.samplers import Gibbs, MetropolisHastings
from procs.processes.walks import IID, Branching, RandomWalk

_PROCESSES = (RandomWalk, IID, Branching, MarkovChain, Martingale, Brownian, Diffusion, PoissonProcess)
_CONTINUOUS = (
    BrownianBridge,
    GeometricBrownian,
    OrnsteinUhlenbeck,
    CoxIngersollRoss,
    Bessel,
    Heston,
    RenewalProcess,
    Hawkes,
)
_JUMP_CHAINS = (ContinuousMarkovChain, BirthDeath, Queue, ReactionNetwork)
_SAMPLERS = (MetropolisHastings, Gibbs)
_FUNCTIONS = (P, E, Var, Cov, Corr, Quantile, Law, first, is_stopping_time, find)

PUBLIC: dict[str, Callable[..., Any]] = {
    public.__name__: public for public in (*_PROCESSES, *_CONTINUOUS, *_JUMP_CHAINS, *_SAMPLERS, *_FUNCTIONS)
}
