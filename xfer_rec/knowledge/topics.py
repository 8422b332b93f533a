"""Topic proportions as knowledge about items."""

import logging
from typing import Any, ClassVar

from torch import Tensor

from xfer_rec.errors import InputError
from xfer_rec.inputs import WordCounts
from xfer_rec.knowledge.base import Knowledge
from xfer_rec.knowledge.cache import Snapshots
from xfer_rec.knowledge.sampler import fit_topics
from xfer_rec.knowledge.topic_settings import topic_settings
from xfer_rec.parts import register

log = logging.getLogger(__name__)


class Topics(Knowledge):
    """Each document's topic proportions θ. Settings override ``conf/model/topics/<kind>.yaml``."""

    kind: ClassVar[str]
    alpha: Tensor
    proportions: Tensor
    word_topics: Tensor
    topic_counts: Tensor

    def __init__(self, data: WordCounts, **settings: Any) -> None:
        super().__init__()
        self.text, self.settings = data, topic_settings(self.kind, settings)
        self.shape = (data.pairs.shape[0], self.settings.topics)
        if not len(data.pairs):
            raise InputError(
                "The text has no words: every document is empty, or holds only stop words "
                "(see stop_words) and single letters."
            )

    def identity(self) -> tuple[object, ...]:
        pairs = self.text.pairs
        return self.settings, pairs.width, pairs.offsets, pairs.columns, self.text.counts

    def fit(self, seed: int, snapshots: Snapshots) -> dict[str, Tensor]:
        log.info("Fitting %d %s topics", self.settings.topics, self.kind.upper())
        return fit_topics(self.text, self.settings, seed, snapshots)

    def forward(self) -> Tensor:
        return self.proportions


@register("lda")
class Lda(Topics):
    """Latent Dirichlet allocation (Blei, Ng and Jordan, 2003): every token comes from a topic."""

    kind = "lda"


@register("swb")
class Swb(Topics):
    """Special words with background (Chemudugunta, Smyth and Steyvers, 2007).

    A token comes from a topic, from its document's special words or from the corpus background.
    """

    kind = "swb"
