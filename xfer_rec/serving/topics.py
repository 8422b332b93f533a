"""The topic model inside a checkpoint."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

from xfer_rec.errors import InputError
from xfer_rec.recipe import Recipe
from xfer_rec.training.checkpoint import Checkpoint

if TYPE_CHECKING:
    from xfer_rec.knowledge.topic_model import TopicModel


def topic_model_of(checkpoint: Checkpoint, device: torch.device) -> "TopicModel":
    from xfer_rec.knowledge.topic_model import TopicModel

    recipe = Recipe(checkpoint.hyper_parameters["model"])
    for name, entry in recipe.section("knowledge").items():
        if entry["part"] in ("lda", "swb") and checkpoint.vocabulary is not None:
            settings = {key: value for key, value in entry.items() if key not in ("part", "data")}
            seed, state = (
                checkpoint.hyper_parameters["seed"],
                checkpoint.tensors_of(f"knowledge.{name}"),
            )
            model = TopicModel(entry["part"], seed=seed, device=device, **settings)
            return model.adopt(state, checkpoint.vocabulary, _item_labels(checkpoint))
    raise InputError(f"{recipe.name} has no topics. Train a model that does, such as ctr_swb.")


def _item_labels(checkpoint: Checkpoint) -> pd.Index:
    """The target's ids, and ``domain:id`` for the items of other domains."""
    (_, target), *others = checkpoint.domains.items()
    if len(target.items) == len(checkpoint.item_vectors):
        return target.items.at(target.items.rows)
    labels = np.full(len(checkpoint.item_vectors), "", object)
    for name, domain in others:
        labels[domain.items.rows] = f"{name}:" + domain.items.text
    labels[target.items.rows] = target.items.text
    return pd.Index(labels, dtype="str")
