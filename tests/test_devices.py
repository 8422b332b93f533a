"""With ``meta`` as torch's default device, any tensor made without naming its device fails."""

import pytest
import torch
from support import MODELS, planted_corpus, small, small_settings

from xfer_rec import Dataset, Recommender, TopicModel
from xfer_rec.knowledge import KnowledgeCache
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
