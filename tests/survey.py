"""Judges many generated fits, and prints a tally, every miss and the slowest fits.

A seed is the whole description of a fit: `--first SEED 1` repeats it, and `generate(SEED)` in
guarantee/generator.py returns its data. The exit status is 1 if any promise is broken.
"""

import argparse
import faulthandler
import signal
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))

from guarantee.generator import generate
from guarantee.kernel_oracle import HAS_EXTENDED_PRECISION
from guarantee.verdicts import MOST_GIVEN_UP, Verdict, judge
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

OUTCOMES = ["optimal", "warned", "named error", "miss"]
FEWEST_FOR_A_SHARE = 100
N_SLOWEST = 8


def time_out(signal_number, frame):
    raise TimeoutError("the fit and its check used up their CPU time")


def judge_in_time(seed, seconds):
    """Returns the case's description, difficulty and rows, its verdict, and the CPU time in all."""
    start, case = time.process_time(), generate(seed)
    signal.signal(signal.SIGPROF, time_out)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    faulthandler.dump_traceback_later(10 * seconds, exit=True)  # for a loop that ignores signals
    try:
        verdict = judge(case)
    except Exception as error:
        kind = "hang" if isinstance(error, TimeoutError) else "unexpected error"
        verdict = Verdict("failed", [f"{kind}: {error!r}"], time.process_time() - start)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        faulthandler.cancel_dump_traceback_later()
    return str(case), case.difficulty, len(case.y), verdict, time.process_time() - start


def survey(seeds, n_jobs, seconds):
    """Whether every promise was kept."""
    outcomes, given_up, kinds, timings = Counter(), Counter(), Counter(), []
    n_large = total_seconds = 0
    jobs = (delayed(judge_in_time)(seed, seconds) for seed in seeds)
    for case, difficulty, n_rows, verdict, spent in Parallel(n_jobs, return_as="generator")(jobs):
        outcomes[difficulty, verdict.outcome] += 1
        given_up[difficulty] += verdict.has_given_up
        kinds.update({miss.partition(":")[0] for miss in verdict.misses})
        timings.append((verdict.fit_seconds, verdict.outcome, case))
        n_large, total_seconds = n_large + (n_rows > 200), total_seconds + spent
        if verdict.misses:
            print(case, *verdict.misses, sep="\n    ", flush=True)

    print("\nSlowest fits")
    for fit_seconds, outcome, case in sorted(timings, reverse=True)[:N_SLOWEST]:
        print(f"{fit_seconds:7.2f} s  {outcome}, {case}")
    print(
        f"\n{len(seeds)} fits, {n_large} of them over 200 rows, in {total_seconds:.0f} s of CPU "
        f"time ({sum(timing[0] for timing in timings):.0f} s fitting)"
    )
    print(" " * 8, *(f"{name:>12}" for name in OUTCOMES), "  warned or raised")
    for difficulty, limit in MOST_GIVEN_UP.items():
        counts = [outcomes[difficulty, outcome] for outcome in OUTCOMES]
        share = given_up[difficulty] / max(sum(counts), 1)
        cells = (f"{count:12}" for count in counts)
        print(f"{difficulty:8}", *cells, f"  {share:.1%}, at most {limit:.0%}")
        if share > limit and sum(counts) >= FEWEST_FOR_A_SHARE:
            kinds["too many fits give up"] += 1
    for kind, count in kinds.most_common():
        print(f"{count:7}  {kind}")
    return not kinds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n_fits", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="the number of processes")
    parser.add_argument("--seconds", type=float, default=60, help="CPU time that counts as a hang")
    options = parser.parse_args()
    if not HAS_EXTENDED_PRECISION:
        parser.error("the oracle needs a longdouble that is wider than float64")
    seeds = range(options.first, options.first + options.n_fits)
    with threadpool_limits(1):  # joblib divides the cores among several processes itself
        sys.exit(not survey(seeds, options.jobs, options.seconds))
