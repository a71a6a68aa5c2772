import gc

import matplotlib
from hypothesis import HealthCheck, Phase, settings

matplotlib.use("Agg")
gc.set_threshold(100_000)  # a tenth of the run would go on searching what sympy and Numba keep for cycles

# Shrinking a failure solves hundreds of questions and takes minutes, and the examples are small as they come.
settings.register_profile(
    "procs",
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("procs")
settings.register_profile("long", settings.get_profile("procs"), derandomize=False, max_examples=1000)
