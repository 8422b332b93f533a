"""Replaying a step as a CUDA graph, where launching its kernels takes longer than running them."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from xfer_rec.kernels.backends import chosen
from xfer_rec.kernels.sparse import Pairs

_LAUNCH_BOUND = 2**32  # numbers read; past this a graph only holds its temporaries twice
_recording = threading.Lock()  # torch records one graph at a time


class Replay:
    """For a step over these pairs that keeps its state in place and never waits for the card.

    The first call runs it, which fills its caches. The next records it, as does a call with other
    arguments. Python's part of the step is not replayed.
    """

    def __init__(self, pairs: Pairs, width: int) -> None:
        alone, small = pairs.processes.count == 1, len(pairs) * width < _LAUNCH_BOUND
        on_triton = pairs.device.type == "cuda" and chosen() == "triton"
        self.device, self.pays = pairs.device, on_triton and alone and small
        self.warm, self.recorded = False, dict[tuple[Any, ...], torch.cuda.CUDAGraph]()

    def run(self, step: Callable[..., None], *arguments: Any) -> None:
        if not (self.pays and self.warm):
            step(*arguments)
            self.warm = True
            return
        if arguments not in self.recorded:
            graph, stream = torch.cuda.CUDAGraph(), _side_stream(self.device)
            with _recording, torch.cuda.graph(graph, None, stream, "thread_local"):
                step(*arguments)
            self.recorded = {arguments: graph}
        self.recorded[arguments].replay()


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each card, because cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)
