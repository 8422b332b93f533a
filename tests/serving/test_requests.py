"""Explanations, similar items, exclusions, diversity and export."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from support import pair_set, saves, scores_of, small
from worlds import latent

from xfer_rec import InputError


@pytest.fixture(scope="module")
def model(shop):
    return small("ctr_swb", epochs=20, sweeps=30).fit(shop)


def test_a_history_contribution_is_its_term_of_the_normal_equations(frames, shop):
    model = small("pmf", epochs=40).fit(shop)
    rows, items = frames["interactions"], model.vectors()[1].astype(float)
    own = rows["item_id"][rows["user_id"] == "user-003"]
    item = model.recommend("user-003", k=1)["item_id"][0]
    hessian = items.T * np.where(items.index.isin(own), 1, 0.01) @ items + 0.3 * np.eye(12)
    expected = items.loc[own] @ np.linalg.solve(hessian, items.loc[item])
    parts = model.explain("user-003", item, top=1000).set_index("name")
    np.testing.assert_allclose(parts["contribution"][own], expected, atol=1e-4)
    assert abs(parts.query("source == 'remainder'")["contribution"].item()) < 0.01


def test_a_topic_model_names_topics_and_sets_them_against_the_offset(frames, model):
    users, items = model.vectors()
    top = model.recommend("user-003", k=1)
    item, parts = top["item_id"][0], model.explain(top, by="source", top=1)
    theta = model.topics.proportions_[items.index.get_loc(item)]
    totals = parts.groupby("source")["contribution"].sum()
    assert totals["topics"] == pytest.approx(users.loc["user-003"] @ theta, abs=1e-5)
    assert totals["offset"] == pytest.approx(top["score"][0] - totals["topics"], abs=1e-5)
    words = parts.query("source == 'topics'")["name"].iloc[0].split()[1:]
    assert any(word in frames["item_text"].set_index("item_id")["text"][item] for word in words)


def test_a_new_items_score_is_all_from_its_sources(shop):
    model = small("fusion", new_item_lift=1.7).fit(shop)
    model.add_items(pd.DataFrame({"item_id": ["x"], "text": ["gambit rook"], "genres": ["Chess"]}))
    for item in ("x", "book-239"):
        parts = model.explain("user-003", item, by="source").set_index("source")
        assert parts["contribution"]["offset"] == pytest.approx(0, abs=1e-5)
    named = model.explain("user-003", "x", by="source")["name"]
    assert {"gambit", "rook", "genres=chess"} <= set(named)


def test_a_new_users_score_is_all_from_their_sources():
    train, test = latent(0).split("cold_users")
    model, plain = (small("fusion", new_user_contrast=each).fit(train) for each in (2, 1))
    top = model.recommend(test.interactions["user_id"], k=1)
    assert model.explain(top).query("source == 'remainder'")["contribution"].abs().max() < 1e-5
    spreads = [scores_of(each).loc[top["user_id"]].std() for each in (model, plain)]
    np.testing.assert_allclose(spreads[0], 2 * spreads[1], rtol=1e-3)


def test_similar_items_are_the_nearest_by_centred_cosine(shop, model):
    vectors = model.vectors()[1]
    gaps = vectors - vectors.loc[shop.interactions["item_id"].unique()].mean()
    gaps = gaps.div(np.linalg.norm(gaps, axis=1), axis=0)
    expected = (gaps @ gaps.loc["book-007"]).drop("book-007").nlargest(5)
    found = model.similar_items("book-007", k=5)
    assert found["similar_id"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(found["score"], expected, atol=1e-5)
    assert (
        model.similar_items(k=9, among=["book-001", "book-002"]).groupby("item_id").size().max()
        == 2
    )


def test_exclusions_hold_for_everyone_or_for_pairs(model):
    top = model.recommend(k=3)
    first, popular = top.query("rank == 1"), top["item_id"].mode()[0]
    assert pair_set(model.recommend(k=2, exclude=first)) == pair_set(top.query("rank > 1"))
    assert model.recommend(exclude=list(pair_set(first))).equals(model.recommend(exclude=first))
    assert popular not in set(model.recommend(k=3, exclude=[popular, "never heard of"])["item_id"])


@pytest.mark.parametrize("name", ["ctr_swb", "mf", "popularity"])
def test_one_users_list_is_their_part_of_everyones(name):
    model = small(name).fit(latent(0))
    for k in (1, 10, 200):
        everyone = model.recommend(k=k)
        for user in (0, 77):
            expected = everyone[everyone["user_id"] == user].reset_index(drop=True)
            pd.testing.assert_frame_equal(model.recommend(user, k=k), expected, atol=1e-5)


def test_diversity_is_maximal_marginal_relevance(model):
    pool = model.recommend("user-003", k=100).set_index("item_id")["score"]
    server = model._server(None)
    relevance = (pool - pool.min()) / (pool.max() - pool.min())
    directions = pd.DataFrame(
        server.directions[:-1].numpy(force=True), model.vectors()[1].index
    ).loc[pool.index]
    picks = [pool.index[0]]
    for _ in range(4):
        likeness = (directions @ directions.loc[picks].T).max(axis=1)
        picks.append((0.4 * relevance - 0.6 * likeness).drop(picks).idxmax())
    found = model.recommend("user-003", k=5, diversity=0.6)
    assert found["item_id"].tolist() == picks != pool.index[:5].tolist()
    np.testing.assert_allclose(found["score"], pool[picks], atol=1e-6)
    assert len(model.recommend("user-003", k=5, items=pool.index[:2], diversity=1)) == 2


def test_list_metrics_equal_their_definitions(shop):
    train, test = shop.split("mixed")
    model, rows = small("ctr_swb").fit(train), train.interactions
    top, held = model.recommend(test.interactions["user_id"], k=5), pair_set(test.interactions)
    counts = rows["item_id"].value_counts()
    uses = top["item_id"].map(counts).fillna(0)
    hits = np.array([pair in held for pair in zip(top["user_id"], top["item_id"], strict=True)])
    vectors = model.vectors()[1]
    gaps = (
        (vectors - vectors.loc[counts.index].mean())
        .loc[top["item_id"]]
        .to_numpy()
        .reshape(-1, 5, 12)
    )
    gaps = gaps / np.linalg.norm(gaps, axis=2, keepdims=True)
    expected = {
        "diversity@5": 1 - (gaps @ gaps.mT)[:, ~np.eye(5, dtype=bool)].mean(),
        "novelty@5": -np.log2((uses + 1) / (rows["user_id"].nunique() + 1)).mean(),
        "serendipity@5": (hits & (uses < counts.iloc[4])).mean(),
        "new_share@5": (uses == 0).mean(),
    }
    found = model.evaluate(test, k=5)
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-5)
    assert model.evaluate(test, k=5, diversity=0.7)["diversity@5"] > found["diversity@5"] + 0.1


@pytest.mark.parametrize("name", ["ctr_swb", "bayesian_mf"])
def test_exported_inner_products_are_the_served_scores(tmp_path, name):
    model = small(name).fit(latent(0)).add_users(saves(("007", 1, 5)))
    model.export(tmp_path / "v.parquet")
    model.export(tmp_path / "v.safetensors")
    table, tensors = pd.read_parquet(tmp_path / "v.parquet"), load_file(tmp_path / "v.safetensors")
    sides = {}
    for side, rows in table.groupby("side"):
        assert json.loads(tensors[f"{side}_ids"].tobytes()) == rows["id"].tolist()
        np.testing.assert_array_equal(np.stack(rows["vector"]), tensors[f"{side}s"])
        sides[f"{side}_id"] = rows["id"]
    pairs = pd.MultiIndex.from_product(
        [sides["user_id"], sides["item_id"]], names=["user_id", "item_id"]
    )
    products = (tensors["users"] @ tensors["items"].T).ravel()
    served = model.predict(pairs.to_frame(index=False))["score"]
    np.testing.assert_allclose(
        products.clip(1, 5) if name == "bayesian_mf" else products, served, atol=1e-4
    )
    with pytest.raises(InputError, match="parquet"):
        model.export(tmp_path / "v.csv")


def test_serving_imports_neither_lightning_nor_hydra(shop, tmp_path):
    small("fusion").fit(shop).save(tmp_path / "model.ckpt")
    program = """
import sys, pandas as pd
from xfer_rec import Recommender
model = Recommender.load("model.ckpt")
model.add_items(pd.DataFrame({"item_id": ["x"], "text": ["rook"]}))
model.add_users(pd.DataFrame({"user_id": ["ann"], "item_id": ["x"]}))
model.explain(model.recommend("ann", diversity=0.5)), model.export("v.parquet")
print([name for name in sys.modules if "lightning" in name or "hydra" in name])
"""
    ran = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.stdout.strip() == "[]", ran.stderr
