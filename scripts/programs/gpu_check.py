"""Run the tests on a device, compare its results with the CPU's, and time each back end."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from timing import median_seconds
from worlds import latent

from xfer_rec import Dataset, InputError, Recommender
from xfer_rec.cli.display import show_table
from xfer_rec.inputs import Feedback, WordCounts
from xfer_rec.kernels import Pairs, choose_device
from xfer_rec.knowledge import KnowledgeCache
from xfer_rec.knowledge.sampler import Sampler
from xfer_rec.knowledge.topic_settings import topic_settings
from xfer_rec.objective import Objective
from xfer_rec.recipe import Recipe
from xfer_rec.settings import choices
from xfer_rec.solvers import LeastSquares

# Sums run in another order on a GPU, and a fit carries the rounding forward.
SCORE_TOLERANCE = 0.01


def comparisons(device: torch.device, backends: list[str]) -> Iterator[list[Any]]:
    """Each model's distance from its CPU scores, as a share of their size, by back end."""
    data = latent()
    for name in choices("model"):
        known = Recipe.load(name).config
        # Rounding could tip a tuned choice, so none is made.
        settings = {
            key: n
            for key, n in (("factors", 4), ("epochs", 3), ("tuning_rounds", 0))
            if key in known
        }
        scores = []
        for accelerator, kernels in (("cpu", "torch"), *((device.type, each) for each in backends)):
            os.environ["XFER_REC_KERNELS"] = kernels
            model = Recommender(name, trainer={"accelerator": accelerator}, **settings).fit(data)
            users, items = model.vectors()
            scores.append(users.to_numpy() @ items.to_numpy().T)
        yield [
            name,
            *(
                float(np.linalg.norm(each - scores[0]) / np.linalg.norm(scores[0]))
                for each in scores[1:]
            ),
        ]


def timings(device: torch.device, shrink: int, kernels: str) -> Iterator[tuple[str, str]]:
    os.environ["XFER_REC_KERNELS"] = kernels
    pairs, counts = _skewed(138_000 // shrink, 27_000, 10_000_000 // shrink, device)
    objective = Objective(
        Recipe.load("ials", factors=128), {"interactions": Feedback(pairs, counts.sign())}
    )
    objective.start(KnowledgeCache())
    solvers = [LeastSquares(block) for block in objective.blocks.values()]
    (sweep,) = median_seconds(lambda: [solver.step(objective, 0) for solver in solvers])
    yield f"ALS sweep, {len(pairs):,} pairs, 128 factors", f"{1000 * sweep:.1f} ms"

    text = WordCounts(*_skewed(500_000 // shrink, 50_000, 100_000_000 // shrink, device))
    tokens = float(text.counts.sum())
    for kind in ("lda", "swb"):
        (sweep,) = median_seconds(
            Sampler.for_training(text, topic_settings(kind, {"topics": 200}), 0).sweep
        )
        yield (
            f"{kind.upper()} sweep, {tokens:,.0f} tokens, 200 topics",
            f"{tokens / sweep / 1e6:.1f}M tokens/s",
        )

    name = "citeulike_a" if shrink == 1 and "XFER_REC_DATA" in os.environ else "generated"
    data, model = Dataset.named(name), Recommender("ctr_swb", trainer={"accelerator": device.type})
    fit, top = median_seconds(lambda: model.fit(data), lambda: model.recommend(k=100), repeats=3)
    yield f"CTRswb fit, {name}", f"{fit:.2f} s"
    yield f"Top 100 for all users, {name}", f"{top:.3f} s"


def _skewed(
    rows: int, columns: int, events: int, device: torch.device
) -> tuple[Pairs, torch.Tensor]:
    """Generated counts with a few very long rows and columns."""
    generator = torch.Generator(device).manual_seed(0)
    row, column = (
        (size * torch.rand(events, generator=generator, device=device) ** power)
        .long()
        .clamp_max_(size - 1)
        for size, power in ((rows, 1.5), (columns, 3))
    )
    keys, counts = (row * columns + column).unique(return_counts=True)
    return Pairs.from_sorted(keys // columns, keys % columns, (rows, columns)), counts.float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    try:
        device = choose_device(parser.parse_args().device)
    except InputError as error:
        sys.exit(f"error: {error}")
    small = device.type == "cpu"
    print(
        "CPU, at a small size" if small else torch.cuda.get_device_name(device), torch.__version__
    )

    suite = "tests/kernels/test_products.py" if small else "tests"
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", suite, "--device", device.type])
    backends = ["numba"] if small else ["torch", "triton"]
    distances = list(comparisons(device, backends))
    show_table(["distance from the CPU's scores", *backends], distances)
    times = [dict(timings(device, 500 if small else 1, kernels)) for kernels in backends]
    show_table(["time", *backends], ([work, *(each[work] for each in times)] for work in times[0]))
    if tests.returncode or not all(gap <= SCORE_TOLERANCE for row in distances for gap in row[1:]):
        sys.exit(f"The tests failed, or a distance is above {SCORE_TOLERANCE}.")


if __name__ == "__main__":
    main()
