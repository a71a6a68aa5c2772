"""Numbers as typed, the formula language, and the tracing of Python callables into it."""
