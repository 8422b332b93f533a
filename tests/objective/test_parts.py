import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import dense, started
from torch.testing import assert_close

from xfer_rec import Dataset
from xfer_rec.objective import Simplex

RECIPES = [("ctr_swb", {"optimize_theta": True, "source_weight": 0.5}), ("ials", {}), ("lda", {})]


@pytest.fixture(scope="module")
def data(frames):
    """With repeated events, items without feedback, and a domain that only some users are in."""
    saves = frames["interactions"]
    films = saves[:300].assign(user_id=lambda rows: rows["user_id"].replace("user-000", "newcomer"))
    return Dataset(pd.concat([saves, saves[::3]]), frames["item_text"], domains={"films": films})


def one_class(relation, users, items, observed, unobserved):
    counts = dense(relation.pairs, relation.values).double()
    known = counts.any(1, keepdim=True) & counts.any(0, keepdim=True)
    confidence = torch.where(counts > 0, observed(counts), unobserved * known.double())
    return (confidence * (counts.sign() - users.double() @ items.double().T) ** 2).sum() / 2


def test_the_ctr_objective_equals_its_formula(data, device):
    objective = started(
        "ctr_swb", data, device, **RECIPES[0][1], user_penalty=0.7, offset_penalty=3
    )
    u, v, theta = (objective.blocks[name]() for name in ("U", "V", "theta"))
    topics = objective.knowledge["topics"]
    tokens = dense(topics.text.pairs, topics.topic_counts)
    expected = {
        "fit": one_class(objective.inputs["interactions"], u, v, torch.ones_like, 0.01),
        "sources.films": 0.5
        * one_class(objective.inputs["domains.films"], u, v, torch.ones_like, 0.01),
        "text": 3 / 2 * ((v - theta) ** 2).sum(),
        "shrink": 0.7 / 2 * (u**2).sum(),
        "words": -(tokens * (theta @ topics.word_topics.T).log()).sum()
        - topics.alpha * theta.log().sum(),
    }
    found = {name: term() for name, term in objective.terms.items()}
    assert_close(found, expected, rtol=1e-4, atol=0, check_dtype=False)
    assert_close(objective(), sum(expected.values()), rtol=1e-4, atol=0, check_dtype=False)


def test_the_ials_objective_equals_its_formula(data, device):
    objective = started("ials", data, device, alpha=7, regularization=2)
    u, v = objective.blocks["U"](), objective.blocks["V"]()
    expected = one_class(objective.inputs["interactions"], u, v, lambda counts: 7 * counts, 1)
    assert_close(
        objective(), expected + (u**2).sum() + (v**2).sum(), rtol=1e-4, atol=0, check_dtype=False
    )


@given(st.integers(1, 9), st.sampled_from([0.01, 1, 50]), st.integers(0, 999))
def test_the_simplex_projection_is_the_nearest_point(device, width, scale, seed):
    values = scale * torch.randn(
        6, width, generator=torch.Generator().manual_seed(seed)
    ).double().to(device)
    nearest = Simplex(None)(values)
    assert nearest.min() >= 0
    assert_close(nearest.sum(1), torch.ones_like(nearest[:, 0]))
    # No corner of the simplex lies at an acute angle to the way back.
    away = values - nearest
    assert (away - (away * nearest).sum(1, keepdim=True)).max() < 1e-9
