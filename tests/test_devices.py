"""With ``meta`` as torch's default device, any tensor made without naming its device fails."""

from functools import partial

import pytest
import torch
from support import MODELS, planted_corpus, small, small_settings, untrained
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from xfer_rec import Dataset, Recommender, TopicModel
from xfer_rec.inputs import WordCounts
from xfer_rec.knowledge import KnowledgeCache
from xfer_rec.knowledge.sampler import Sampler
from xfer_rec.knowledge.topic_settings import topic_settings
from xfer_rec.recipe import Recipe
from xfer_rec.solvers import Gradient
from xfer_rec.training.data import TransferData
from xfer_rec.training.module import TransferModule


def both_ways(work):
    with torch.device("meta"):
        found = work()
    return found, work()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("gradients", [False, True])
def test_parts_and_solver_steps(frames, name, gradients):
    data = Dataset(**frames, domains={"films": frames["interactions"][:200]})
    settings = small_settings(name, **({"optimize_theta": True} if "ctr" in name else {}))

    def two_epochs():
        inputs = TransferData(data, torch.device("cpu"))
        module = TransferModule(Recipe.load(name, **settings), inputs, 0, KnowledgeCache())
        module.setup("fit")
        plan = (
            [Gradient(solver.block, steps=2) for solver in module.plan]
            if gradients
            else module.plan
        )
        for epoch in range(2):
            for solver in plan:
                solver.step(module.objective, epoch)
        return module.objective(), module.checkpoint().state_dict

    torch.testing.assert_close(*both_ways(two_epochs), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["ctr_swb", "popularity"])
def test_ranking_scoring_and_metrics(shop, tmp_path, name):
    train, _, test = shop.split("warm", validation=0.1)
    small(name).fit(train).save(tmp_path / "model.ckpt")

    def serve():
        model = Recommender.load(tmp_path / "model.ckpt", "cpu")
        top = model.recommend(k=5)
        return top.to_dict(), model.predict(top).to_dict(), model.evaluate(test)

    found, expected = both_ways(serve)
    assert found == expected


@pytest.mark.parametrize("kind", ["lda", "swb"])
def test_topics_and_inference(kind):
    counts = planted_corpus(0, documents=60)[0]

    def infer():
        model = TopicModel(kind, 4, sweeps=5, device="cpu").fit(counts)
        return model.transform(counts).tolist(), model.words().to_csv()

    found, expected = both_ways(infer)
    assert found == expected


class Waits(TorchDispatchMode):
    """Lists the operations at which a GPU's host would wait for the card."""

    NAMES = (
        "_local_scalar_dense",
        "nonzero",
        "unique",
        "masked_select",
        "bincount",
        "check_errors",
    )

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.__name__
        masked = name.startswith("index") and "torch.bool" in repr(
            [getattr(a, "dtype", 0) for a in tree_leaves(args)]
        )
        unsized = name.startswith("repeat_interleave") and not (kwargs or {}).get("output_size")
        if masked or unsized or any(word in name for word in self.NAMES):
            self.found.append(name)
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "name", ["ials", "ctr_swb", "mf", "bayesian_mf", "fusion", "lda sampler", "swb sampler"]
)
def test_only_the_first_sweep_waits_for_the_device(frames, shop, name):
    cpu = torch.device("cpu")
    if name.endswith("sampler"):
        text, settings = (
            WordCounts.from_scipy(shop.corpus.counts, cpu),
            topic_settings(name[:3], {"topics": 4}),
        )
        steps = [Sampler.for_training(text, settings, 0).sweep]
    else:
        data = (
            Dataset(frames["interactions"].assign(rating=lambda rows: rows.index % 5))
            if "mf" in name
            else shop
        )
        module = untrained(name, data, cpu, **({"task": "ranking"} if name == "fusion" else {}))
        module.setup("fit")
        steps = [partial(solver.step, module.objective, 1) for solver in module.plan]
    found = []
    for _ in range(2):
        with Waits() as waits:
            for step in steps:
                step()
            float(torch.ones(()))
        found = waits.found
    assert found == ["_local_scalar_dense.default"]
