"""Reading data: matrices, sequences of states, times of events and series, from files, arrays and frames."""
