import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from support import dense, planted_corpus
from torch.testing import assert_close

from xfer_rec import InputError, TopicModel
from xfer_rec.inputs import WordCounts
from xfer_rec.kernels.topics import Fold, Routes
from xfer_rec.knowledge.sampler import Sampler
from xfer_rec.knowledge.topic_settings import topic_settings

KINDS = ["lda", "swb"]


def word_counts(counts, device):
    return WordCounts.from_scipy(sparse.csr_array(np.array(counts)), device)


@pytest.mark.parametrize("seed", range(8))
def test_swb_recovers_planted_topics_special_words_and_background(seed):
    counts, themes, background, special = planted_corpus(seed)
    model = TopicModel("swb", topics=len(themes), seed=seed).fit(counts)

    found = model.topic_words(20).groupby("topic")["word"].agg(frozenset)
    assert set(found) == set(map(frozenset, themes))
    assert set(model.background_words(10)["word"]) == set(background)
    assert (model.special_words(1)["word"] == special).mean() > 0.98
    planted = {"topic": 50 / 70, "special": 5 / 70, "background": 15 / 70}
    assert model.route_shares_ == pytest.approx(planted, abs=0.04)


def test_the_background_takes_no_theme_from_text_that_has_none():
    counts, themes, *_ = planted_corpus(0)
    model = TopicModel("swb", topics=len(themes)).fit(counts[:, : themes.size])
    assert set(model.topic_words(20).groupby("topic")["word"].agg(frozenset)) == set(
        map(frozenset, themes)
    )


def test_repetitive_text_does_not_turn_special():
    rng, counts = np.random.default_rng(0), np.zeros((200, 5, 8))
    counts[np.arange(200), np.arange(200) % 5] = rng.multinomial(100, np.full(8, 1 / 8), 200)
    model = TopicModel("swb", topics=5).fit(counts.reshape(200, -1))
    assert model.route_shares_["special"] < 0.1
    assert len(set(zip(np.arange(200) % 5, model.proportions_.argmax(1), strict=True))) == 5


def test_an_lda_sweep_equals_the_dense_update(device):
    counts = np.random.default_rng(0).poisson(0.7, (9, 14))
    settings = topic_settings("lda", {"topics": 3, "alpha": 0.1})
    sampler = Sampler.for_training(word_counts(counts, device), settings, seed=0)
    documents, words = _counts(sampler)
    for index, fold in enumerate(sampler.folds):
        a, b = sum(documents) - documents[index] + 0.1, sum(words) - words[index] + 0.01
        shares = a[:, None] * (b / b.sum(0))
        expected = dense(fold.pairs, fold.counts)[..., None] * shares / shares.sum(2, keepdim=True)
        documents[index], words[index] = expected.sum(1), expected.sum(0)
    sampler.sweep()
    assert_close(_counts(sampler), [documents, words], atol=1e-4, rtol=1e-3)


def _counts(sampler):
    return [[n[:, :3].clone() for n in side] for side in (sampler.documents, sampler.words)]


@pytest.mark.parametrize("copies", [1, 2, 3, 6])
def test_special_copies_equal_a_sum_over_every_routing(device, copies):
    prior, switch, words, chance, common, special = 0.05, 0.3, 4, 0.01, 12.0, 1.5
    total = weighted = 0.0
    for routing in itertools.product([False, True], repeat=copies):
        m = sum(routing)
        steps = [
            (special + switch + j) * (prior + j) / (special + words * prior + j) for j in range(m)
        ]
        weight = (chance * common) ** (copies - m) * math.prod(steps)
        total, weighted = total + weight, weighted + m * weight
    text = word_counts([[copies, 0, 0, 0]], device)
    of_document = torch.tensor(
        [[0, common, special + switch, special + words * prior]], device=device
    )
    routes, mass = Routes(of_document, None, prior), torch.tensor([chance], device=device)
    found = Fold(text.pairs, text.counts).expected_special(mass, routes)
    assert float(found) == pytest.approx(weighted / total, rel=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@given(
    arrays(int, (5, 6), elements=st.sampled_from([0, 0, 1, 2, 300])).filter(np.any),
    st.integers(1, 9),
)
def test_any_counts_give_distributions_and_every_token_a_route(kind, counts, topics):
    model = TopicModel(kind, topics, sweeps=5).fit(counts)
    for rows in (model.components_, model.proportions_, model.transform(counts)):
        assert rows.min() > 0
        np.testing.assert_allclose(rows.sum(1), 1, rtol=1e-5)
    np.testing.assert_allclose(model.routes_.sum(axis=1), counts.sum(1), rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_new_documents_are_inferred_alike_alone_or_together(kind):
    counts, themes, *_ = planted_corpus(0)
    model = TopicModel(kind, topics=len(themes)).fit(counts[:300])
    together = model.transform(counts[300:])
    np.testing.assert_allclose(model.transform(counts[[350]]), together[[50]], atol=1e-4)
    topic_of_theme = model.components_[:, themes].sum(2).argmax(0)
    planted = topic_of_theme[counts[300:, themes].sum(2).argmax(1)]
    assert (together.argmax(1) == planted).mean() > 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_a_text_without_known_words_gets_the_prior(kind):
    model = TopicModel(kind, topics=4).fit(["star comet", "the", None, "oven flour"])
    np.testing.assert_allclose(model.proportions_[1:3], 0.25)
    np.testing.assert_allclose(model.transform(["", "unheard"]), 0.25)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: TopicModel("swb", sweep=3), "Did you mean sweeps"),
        (lambda: TopicModel("lda", special_prior=0.1), "no such setting"),
        (lambda: TopicModel("plsa"), "lda, swb"),
        (lambda: TopicModel(topics=0), "topics: should be"),
        (lambda: TopicModel().fit(["the", ""]), "no words"),
        (lambda: TopicModel().fit({"doc": "star"}), "a list of texts"),
        (lambda: TopicModel().fit([[10, 0], [0, 13]]), "a list of texts"),
        (lambda: TopicModel().fit("one text"), "a list of texts"),
        (lambda: TopicModel().fit(np.array([[0.5, 1]])), "whole numbers"),
        (lambda: TopicModel().transform(["star"]), "not fitted"),
        (lambda: TopicModel(topics=2).fit(np.eye(3)).transform(np.eye(4)), "have 4 words"),
    ],
)
def test_mistakes_are_refused(action, message):
    with pytest.raises(InputError, match=message):
        action()
