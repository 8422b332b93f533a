"""Timing that the benchmark and the GPU check share."""

import statistics
import time
from collections.abc import Callable

import torch


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_seconds(*works: Callable[[], object], repeats: int = 5) -> list[float]:
    """After one warm-up each, and in turn, so that a slow spell of the machine hits them alike."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats + 1)][1:]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
