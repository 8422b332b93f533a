"""Timing that the benchmark and the GPU check share."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

import torch


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def _rested(work: Callable[[], object]) -> float:
    time.sleep(0.15)  # another library's idle threads spin for a while
    return seconds(work)


def in_turn(*works: Callable[[], object], repeats: int = 5, warm_ups: int = 1) -> list[list[float]]:
    """Each one's times. They take turns, so that a slow spell of the machine hits them alike."""
    rounds = [[_rested(work) for work in works] for _ in range(warm_ups + repeats)][warm_ups:]
    return [list(times) for times in zip(*rounds, strict=True)]


def median_seconds(*works: Callable[[], object], repeats: int = 5) -> list[float]:
    return [statistics.median(times) for times in in_turn(*works, repeats=repeats)]


def peak_bytes(command: Sequence[str]) -> int:
    """Run a command that must succeed, and return the most memory that it held."""
    # A child's peak starts at its parent's, so a small process stands between.
    between = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", between, *command]))
    return peak * (1 if sys.platform == "darwin" else 1024)
