"""The parts of the simulator that are the same for every model. Numba compiles them once, and caches them on disk."""
