"""Refusals that every engine gives in the same words."""

MAY_NEVER_COME = (
    "the stopping time may never come, and on such a path there is no value at that time. Ask with given=T < oo."
)
NO_VALUE = (
    "the variable has no value on some paths. Look for 0/0, for the log or the root of a negative number, or for parts "
    "that are too large for a float."
)
NO_COMBINATION = "this combination of answers has no value. Look for a division by 0, or for oo − oo."
BOTH_INFINITIES = "this mean does not exist: the variable is oo on some paths, and -oo on others."
NO_MEAN = (
    "this mean does not exist: its positive and its negative part are both infinite. "
    "Ask for a quantile or a probability instead."
)
INFINITE_MEAN = "a mean is infinite, so there is no variance or covariance."
IMPOSSIBLE_CONDITION = "the condition in given= has probability 0, so nothing is defined given it."


def alternates(period: int) -> str:
    return (
        f"this chain has period {period}, so the law of what is asked keeps alternating and has no limit. "
        "For the long-run share of time, use X.stationary()."
    )
