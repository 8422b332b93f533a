"""Sentence embeddings of the items' text."""

import logging
from functools import lru_cache
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from xfer_rec.errors import InputError, SettingError
from xfer_rec.inputs import WordCounts
from xfer_rec.knowledge.base import Knowledge
from xfer_rec.knowledge.cache import Snapshots
from xfer_rec.parts import register

log = logging.getLogger(__name__)


@register("sentences")
class Sentences(Knowledge):
    """``model`` is a sentence-transformers model, by hub name or folder."""

    vectors: Tensor

    def __init__(self, data: WordCounts, model: str) -> None:
        super().__init__()
        if data.corpus is None or data.corpus.texts is None:
            raise SettingError(
                "model", "sentence embeddings need texts, but item_text holds word counts."
            )
        self.texts, self.model, self.device = data.corpus.texts, model, data.pairs.device
        self.shape = (len(self.texts), _encoder(model, self.device).encode([""]).shape[1])

    def identity(self) -> tuple[object, ...]:
        return self.model, self.texts.str.cat(sep="\0")

    def fit(self, seed: int, snapshots: Snapshots) -> dict[str, Tensor]:
        log.info("Embedding %d texts with %s", len(self.texts), self.model)
        return {"vectors": embed(self.texts, self.model, self.device)}

    def forward(self) -> Tensor:
        return self.vectors


def embed(texts: pd.Series, model: str, device: torch.device) -> Tensor:
    """Unit vectors."""
    codes, distinct = pd.factorize(texts)
    vectors = _encoder(model, device).encode(
        distinct.tolist(), normalize_embeddings=True, show_progress_bar=False
    )
    return torch.tensor(vectors[codes], dtype=torch.float32, device=device)


@lru_cache(maxsize=1)
def _encoder(model: str, device: torch.device) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            "Sentence embeddings need the extra: pip install 'xfer-rec[sentences]'."
        ) from None
    try:
        return SentenceTransformer(model, device=str(device), trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the sentence model {model}: {str(error).splitlines()[0]}"
        ) from None
