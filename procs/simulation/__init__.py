"""The compiled simulator. `estimation` answers questions, and `recording` keeps paths. Both import Numba."""
