"""However a user writes a term, it is its ``forward`` that gets trained."""

import numpy as np
import pytest
from support import small

from xfer_rec import InputError
from xfer_rec.objective import Anchor, Block, Dot, Term
from xfer_rec.parts import register


@register("row_distances")
class RowDistances(Anchor):
    """Inherits forms that are not its own, and starts on a kink where autograd gives NaN."""

    def forward(self):
        return self.weight * (self.block() - self.centre()).square().sum(1).sqrt().sum()


@register("in_a_list")
class InAList(Term):
    def __init__(self, block: Block, summed: bool = True):
        super().__init__()
        self.blocks, self.summed = [block], summed

    def forward(self):
        penalties = 100 * self.blocks[0]().square()
        return penalties.sum() if self.summed else penalties


@register("doubled_dot")
class DoubledDot(Dot):
    def vectors(self):
        return 2 * self.left(), self.right()


def moved_share(model):
    return (np.linalg.norm(model.vectors()[1] - model.topics.proportions_, axis=1) > 0.01).mean()


def test_a_subclass_with_its_own_forward_and_a_kink(shop):
    free, held = (
        small("ctr_lda", terms={"text": {"part": "row_distances"}}, offset_penalty=weight).fit(shop)
        for weight in (0.01, 100)
    )
    assert moved_share(free) > 0.8
    assert moved_share(held) == 0


def test_a_subclassed_rule(shop):
    history = small("pmf", terms={"fit": {"rule": {"part": "doubled_dot"}}}).fit(shop).history
    assert history == sorted(history, reverse=True)
    assert history[-1] < small("pmf").fit(shop).history[-1]


def test_a_block_kept_in_a_plain_list(shop):
    model = small("lda", terms={"own": {"part": "in_a_list", "block": "U"}}).fit(shop)
    built_in = small("lda", user_penalty=0.1 + 2 * 100).fit(shop)
    np.testing.assert_allclose(model.vectors()[0], built_in.vectors()[0], atol=1e-3)


def test_a_forgotten_sum_is_named(shop):
    with pytest.raises(InputError, match=r"InAList\.forward should return a sum"):
        small("pmf", terms={"own": {"part": "in_a_list", "block": "U", "summed": False}}).fit(shop)
