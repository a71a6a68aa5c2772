"""What the driver and a generated kernel agree on.

A kernel works on *lanes*: paths side by side, with one row of memory for each quantity.
It is `kernel(mode, lanes, steps, work, noise, inputs, stream, trace)`, and returns how many lanes have ended.
An *instant* kernel has paths that end as they begin. It has no modes and no state: `work` is where the outputs go, in
rows that lie `steps` apart.
"""

LANES = 256
ROW = LANES + 8  # rows a multiple of 4 KB apart would fight over the same cache lines
BLOCK = 2048  # the most lane-steps in one call
BLOCK_ROW = BLOCK + 8
INSTANT_BLOCK = BLOCK // 2

# Modes. BEGIN starts new paths, ADVANCE takes steps, and FINISH writes the outputs. HURRY takes steps too, but may
# leave it to a later call to find the paths that have ended.
BEGIN, ADVANCE, HURRY, FINISH = range(4)

# The first rows of `work`. The states follow, and then the outputs.
STATUS, FAULT, EVIDENCE, PATH, BORN, WRITTEN, RECORDS, FIRST_STATE = range(8)

# Statuses. A fault has the status FAILED, and its number in the row FAULT.
RUNNING, DONE, HOPELESS, UNFINISHED, FAILED = range(5)
