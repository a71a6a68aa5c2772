"""The mean of a formula in a few draws, by nested sums and integrals in floating point."""
