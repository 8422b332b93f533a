"""Starting a fit from an earlier one, on data that may have grown."""

import numpy as np
import torch
from torch import Tensor

from xfer_rec.checkpoint import Checkpoint
from xfer_rec.data.dataset import Dataset
from xfer_rec.data.domains import TARGET, refuse_disjoint
from xfer_rec.data.feedback import among, pair_keys
from xfer_rec.data.holdout import PAIRS
from xfer_rec.data.reading import SIDES, Side
from xfer_rec.errors import InputError
from xfer_rec.knowledge import KnowledgeCache, Topics
from xfer_rec.knowledge.saved import matched_rows
from xfer_rec.objective import Objective
from xfer_rec.recipe import Recipe


def check_carries(earlier: Checkpoint, recipe: Recipe, data: Dataset) -> None:
    then, now = earlier.hyper_parameters["model"], recipe.config
    for key in ("name", "task", "factors", "biases"):
        if then.get(key) != now.get(key):
            raise InputError(
                f"Cannot start from the checkpoint: its {key} is "
                f"{then.get(key)}, not {now.get(key)}."
            )
    ours, theirs = data.target, earlier.domains[TARGET]
    refuse_disjoint(
        "item", "the data", ours.items.text, "the checkpoint to start from", theirs.items.text
    )


def inherited_pairs(earlier: Checkpoint, data: Dataset) -> Tensor:
    """The keys of the pairs that shaped the earlier fit and are not in the data, ascending."""
    keys = pair_keys(
        earlier.domains[TARGET].seen.row_of_pair.numpy(),
        earlier.domains[TARGET].seen.columns.numpy(),
    )
    keys = np.append(keys, earlier.equations["inherited"]) if earlier.equations else keys
    users, items = (
        getattr(data.target, side).rows_of(getattr(earlier.domains[TARGET], side).column(rows))
        for side, rows in zip(SIDES, (keys >> 32, keys & 0xFFFFFFFF), strict=True)
    )
    keys = pair_keys(users, items)[(users >= 0) & (items >= 0)]
    return torch.from_numpy(keys[~among(keys, PAIRS.keys(data))]).unique()


def carry_over(
    earlier: Checkpoint, objective: Objective, data: Dataset, cache: KnowledgeCache
) -> None:
    """Topics keep their meaning, and users and items their factors. New ids start as usual.

    A table with a row for each feature starts afresh, since the features may have changed.
    """
    for name, knowledge in objective.knowledge.items():
        if isinstance(knowledge, Topics) and (state := earlier.tensors_of(f"knowledge.{name}")):
            knowledge.continue_from(state, earlier.vocabulary)
    objective.start(cache)
    places = {side: _places(earlier, data, side) for side in SIDES}
    for name, block in objective.blocks.items():
        stored = earlier.state_dict.get(f"blocks.{name}.value")
        rows = objective.recipe.section("blocks")[name]["rows"]
        if stored is None or stored.shape[1] != block.shape[1]:
            continue
        stored = stored.to(objective.device)
        if rows in SIDES:
            ours, theirs = places[rows]
            kept = theirs < len(stored)  # a row that was folded in has no factors of its own
            index = torch.tensor(ours[kept], device=objective.device)
            block.assign(
                objective.project(block, block().index_copy(0, index, stored[theirs[kept]]))
            )
        elif not isinstance(rows, str) and stored.shape == block.shape:
            block.assign(stored)


def _places(earlier: Checkpoint, data: Dataset, side: Side) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the same ids, now and then."""
    found = [
        matched_rows(getattr(data.domains[name], side), getattr(domain, side))
        for name, domain in earlier.domains.items()
        if name in data.domains
    ]
    ours, theirs = np.concatenate(found, axis=1)
    ours, first = np.unique(ours, return_index=True)
    return ours, theirs[first]
