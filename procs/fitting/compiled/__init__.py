"""The loop of the Hawkes likelihood. Numba compiles it once, and caches it on disk."""
