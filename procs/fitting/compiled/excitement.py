"""The excitement that each event of a Hawkes process meets, in one pass."""

from __future__ import annotations

from typing import Any

import numpy as np

from procs.compiling.jit import compiled


@compiled
def excitements(fading: Any, is_later: Any) -> Any:
    """Σ exp(−decay·age) over earlier events. `fading[k]` is exp(−decay·gap) back to event k − 1, or 0 if there is none.

    Events at one time do not excite each other: if they did, the likelihood would grow without end with the decay.
    """
    met, earlier, recent = np.empty(len(fading)), 0.0, 0.0
    for k in range(len(fading)):
        if is_later[k]:
            earlier, recent = (earlier + recent) * fading[k], 0.0
        met[k], recent = earlier, recent + 1
    return met
