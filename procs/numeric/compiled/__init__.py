"""The loops of the numeric engine. Numba compiles them once, and caches them on disk."""
