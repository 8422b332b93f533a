"""SWB's switch: how each word's copies divide among topics, special words and the background."""

from collections.abc import Sequence

import torch
from torch import Tensor

from xfer_rec.kernels.processes import Processes
from xfer_rec.kernels.topics import Fold, Routes, Tally
from xfer_rec.knowledge.topic_settings import SwbSettings

TOPIC, SPECIAL, BACKGROUND = range(3)


class Switch:
    """The expected route counts of each fold. A fold is updated from the other folds' alone.

    ``tokens`` is documents x folds x routes, and ``words`` folds x the background's words.
    """

    def __init__(
        self,
        folds: Sequence[Fold],
        settings: SwbSettings,
        background: Tensor | None,
        processes: Processes,
    ) -> None:
        """``background`` is the frozen background distribution, or None to learn it."""
        self.folds, self.settings, self.frozen_background = folds, settings, background
        self.lengths = [fold.pairs.row_sums(fold.counts) for fold in folds]
        share = settings.background_share
        start = self.lengths[0].new_tensor([1 - share, 0.0, share])
        self.tokens = torch.stack(self.lengths, 1)[..., None] * start
        words = torch.stack([share * fold.pairs.col_sums(fold.counts) for fold in folds])
        self.words, self.processes = processes.sum(words), processes
        # Row f sums all folds but f, and the last row all.
        self.others = 1 - torch.eye(len(folds) + 1, len(folds), device=words.device)
        self.picks = torch.kron(self.others[:, None], torch.eye(3, device=words.device)[None])

    def background(self, without: int = -1) -> Tensor:
        if self.frozen_background is not None:
            return self.frozen_background
        counts = self.others[without] @ self.words + self.settings.background_prior
        return counts / counts.sum()

    def routes(self, index: int, topic_prior: float, held: bool) -> Routes:
        """While ``held``, no word is special and the background keeps its starting share."""
        settings, background = self.settings, self.background(index)
        tokens = self.picks[index] @ self.tokens.flatten(1).T

        # Left to its own counts, a document can adopt the background as one more topic.
        common = tokens[TOPIC] + tokens[BACKGROUND] + 2 * settings.switch_prior
        own_share = (tokens[BACKGROUND] + settings.switch_prior) / common
        pull = 1.0 if held else settings.background_pull
        share = own_share * (1 - pull) + settings.background_share * pull

        # A mass times `unit` is a word's probability.
        unit = (1 - share) / (tokens[TOPIC] + topic_prior)
        opened = (tokens[SPECIAL] + settings.switch_prior) * (not held)
        spread = tokens[SPECIAL] + len(background) * settings.special_prior
        documents = torch.stack([share / unit, unit * common, opened, spread], 1)
        return Routes(documents, background, settings.special_prior)

    def count(self, index: int, tally: Tally) -> None:
        self.tokens[:, index, SPECIAL:] = tally.documents
        special, background = tally.documents.T
        self.tokens[:, index, TOPIC] = (self.lengths[index] - special - background).relu_()
        if self.frozen_background is None:
            self.words[index] = self.processes.sum(tally.words)
