"""The loop that scans a large file. Numba compiles it once, and caches it on disk."""
