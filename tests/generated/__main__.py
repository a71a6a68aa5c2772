"""A long run: `python -m tests.generated COUNT SEED [FAMILY ...]`. It prints each fault as a program that shows it."""

import argparse
import contextlib
import signal
import sys
import time
from collections import Counter

from tests.generated.families import FAMILIES, cases_of
from tests.generated.judging import ONE_IN, ROUTES, Fault, judge

PATIENCE = 40  # seconds of processor time for one question, by all its routes


class Hang(BaseException):
    pass


def hang(*_):
    raise Hang(f"no end after {PATIENCE} s")


def ask(counts, case, one_in):
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        counts.update(judge(case, one_in))
    except (Exception, Hang) as error:
        counts["faults"] += 1
        print("FAULT", error if isinstance(error, Fault) else f"{error!r} for\n{case}", flush=True)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    counts["questions"] += 1


def run(family, count, options, total):
    counts, began = Counter(), time.process_time()
    try:
        for case in cases_of(family, count, options.seed):
            ask(counts, case, ONE_IN | dict.fromkeys(options.always, 1))
    finally:
        total.update(counts)
        print(
            f"{family}: {counts['questions']:,} questions, {counts['declined', 'exact']:,} with no exact answer, "
            f"{counts['faults']} faults, {time.process_time() - began:.0f} s",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("seed", type=int)
    parser.add_argument("families", nargs="*", default=FAMILIES, help=", ".join(FAMILIES))
    parser.add_argument("--always", action="append", default=[], choices=ONE_IN, help="ask every question this way")
    options, total = parser.parse_args(), Counter()
    signal.signal(signal.SIGPROF, hang)
    whole = sum(FAMILIES[family].share for family in options.families)
    with contextlib.suppress(KeyboardInterrupt):  # what was asked so far is still counted
        for family in options.families:
            run(family, round(options.count * FAMILIES[family].share / whole), options, total)
    print(f"\n{total['questions']:,} questions, {total['faults']} faults\n{'':10}", *(f"{name:>10}" for name in ROUTES))
    for row in ("asked", "declined", *ROUTES[:-1]):
        print(f"{row:10}", *(f"{total[row, route] or '':>10}" for route in ROUTES))
    return bool(total["faults"])


sys.exit(main())
