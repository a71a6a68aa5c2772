"""Each distribution's facts, stated once, on the formula node that is a draw from it."""
