"""The contract that every model keeps."""

import numpy as np
import pandas as pd
import pytest
from support import MODELS, TEXT_MODELS, pair_set, saves, scores_of, small

from xfer_rec import Dataset, InputError, Recommender

every_model = pytest.mark.parametrize("name", MODELS)


def with_text(interactions, **more):
    items = interactions["item_id"].unique()
    texts = np.resize(["star comet", "oven flour", "pawn rook"], len(items))
    return Dataset(interactions, pd.DataFrame({"item_id": items, "text": texts}), **more)


@pytest.fixture(scope="module")
def model(shop):
    return small("ctr_swb").fit(shop)


@every_model
def test_lists_are_the_best_unseen_items_by_predicted_score(shop, name):
    model = small(name).fit(shop)
    top, scores = model.recommend(k=5), scores_of(model).stack()
    assert list(top) == ["user_id", "item_id", "rank", "score"]
    assert top["rank"].tolist() == [1, 2, 3, 4, 5] * 150
    assert pair_set(top).isdisjoint(pair_set(shop.interactions))
    unseen = scores.drop(list(pair_set(shop.interactions)))
    np.testing.assert_allclose(top["score"], unseen.groupby("user_id").nlargest(5), atol=1e-5)
    np.testing.assert_allclose(
        top["score"], model.predict(top.drop(columns="score"))["score"], atol=1e-5
    )


@every_model
def test_short_lists_have_no_padding(name):
    rows = [("ann", "a"), ("ann", "b"), *(("full", item) for item in "abcde")]
    model = small(name).fit(with_text(saves(*rows)))
    assert len(model.recommend(["ann"], k=2)) == 2
    assert pair_set(model.recommend(["full", "ann"], k=9)) == {("ann", item) for item in "cde"}
    assert model.recommend("full").empty
    assert len(model.recommend("full", k=10**12, exclude_seen=False)) == 5


@every_model
def test_one_pair_is_enough(name):
    model = small(name).fit(with_text(saves(("ann", "a"))))
    assert np.isfinite(model.predict(saves(("ann", "a")))["score"]).all()


@every_model
def test_shuffled_rows_give_the_same_scores(frames, shop, name):
    shuffled = Dataset(
        **{key: frame.sample(frac=1, random_state=0) for key, frame in frames.items()}
    )
    assert scores_of(small(name).fit(shuffled)).equals(scores_of(small(name).fit(shop)))


@every_model
@pytest.mark.parametrize("split", ["warm", "cold_items", "genre"])
def test_every_model_runs_with_every_split(shop, name, split):
    train, test = shop.split(split, **({"target": "Jazz"} if split == "genre" else {}))
    metrics = small(name).fit(train).evaluate(test)
    assert all(
        0 <= value <= 1 for key, value in metrics.items() if not key.startswith(("nov", "div"))
    )
    assert metrics["recall@100"] > 0.3


@pytest.mark.parametrize("name", TEXT_MODELS)
def test_new_items_are_scored_from_their_topics_well_above_chance(shop, name):
    train, test = shop.split("cold_items")
    chance = 10 / len(test.candidates)
    assert small(name).fit(train).evaluate(test)["recall@10"] > 2.5 * chance
    assert small("pmf").fit(train).evaluate(test)["recall@10"] == pytest.approx(chance, abs=0.07)


def test_an_item_without_text_or_feedback_is_the_prior_and_a_new_one_its_topics(frames):
    texts = pd.concat([frames["item_text"], pd.DataFrame({"item_id": ["blank"]})])
    model = small("ctr_swb").fit(Dataset(frames["interactions"], texts))
    items, topics = model.vectors()[1], model.topics
    np.testing.assert_allclose(items.loc["blank"], 1 / 12, rtol=1e-6)
    np.testing.assert_array_equal(
        items.loc["book-239"], topics.proportions_[topics.documents_ == "book-239"][0]
    )


def test_popularity_scores_the_share_of_users(shop):
    shares = shop.interactions["item_id"].value_counts() / 150
    scores = scores_of(small("popularity").fit(shop)).iloc[0]
    np.testing.assert_allclose(scores, shares.reindex(scores.index, fill_value=0), atol=1e-6)


@pytest.mark.parametrize("users", [["007", "7", "NA", "null", "1e3"], [1, 90_000_000, 2**63 - 1]])
def test_ids_come_back_as_given_also_after_loading(tmp_path, users):
    frame = pd.DataFrame({"user_id": users, "item_id": users[::-1]})
    small("ials").fit(Dataset(frame)).save(tmp_path / "model.ckpt")
    top = Recommender.load(tmp_path / "model.ckpt").recommend(list(map(str, users)))
    assert top["user_id"].unique().tolist() == users
    assert set(top["item_id"]) == set(users)
    assert top.dtypes.iloc[:2].tolist() == frame.dtypes.tolist()


@pytest.mark.parametrize(
    "wrap", [list, tuple, np.array, pd.Series, iter, lambda ids: pd.DataFrame({"user_id": ids})]
)
def test_users_come_once_each_in_the_order_asked(model, wrap):
    top = model.recommend(wrap(["user-009", "user-002", "user-009"]), k=1)
    assert top["user_id"].tolist() == ["user-009", "user-002"]


def test_candidates_restrict_the_list_and_seen_items_stay_hidden(model, shop):
    user, seen = shop.interactions.iloc[0, :2]
    assert model.recommend(user, items=[seen, "book-239"])["item_id"].tolist() == ["book-239"]
    assert len(model.recommend(user, items=[seen, "book-239"], exclude_seen=False)) == 2
    for empty in (model.recommend(items=[]), model.recommend([])):
        assert (len(empty), list(empty)) == (0, ["user_id", "item_id", "rank", "score"])


def test_a_disliked_item_is_seen_but_not_learnt_from():
    rows = [("ann", "a", 5), ("ann", "b", 1), ("bob", "b", 1), ("bob", "c", 5)]
    model = small("popularity").fit(Dataset(saves(*rows), threshold=4))
    assert model.recommend("ann")["item_id"].tolist() == ["c"]
    assert model.predict(saves(("ann", "b")))["score"].item() == 0


def test_unknown_ids_are_named_or_labelled(model):
    for ask in (
        lambda: model.recommend(["user-001", "nobody"]),
        lambda: model.recommend(items=["nobody"], fallback=True),
        lambda: model.predict(saves(("user-001", "nobody"))),
    ):
        with pytest.raises(InputError, match=r"Unknown (user|item) 'nobody'"):
            ask()
    top = model.recommend(["nobody", "user-001"], k=2, fallback=True)
    assert top["user_id"].tolist() == ["nobody", "nobody", "user-001", "user-001"]
    assert top["fallback"].tolist() == [True, True, False, False]
    average = scores_of(model).mean().nlargest(2)
    np.testing.assert_allclose(top["score"][:2], average, atol=1e-5)
    assert model.predict(top, fallback=True)["fallback"].equals(top["fallback"])


def test_predict_keeps_the_frames_rows_index_and_columns(model):
    pairs = pd.DataFrame(
        {"Note": list("xyz"), "item_id": "book-003", "user_id": "user-001"}, [9, 2, 2]
    )
    scored = model.predict(pairs)
    assert scored.drop(columns="score").equals(pairs)
    assert model.predict(pairs[:0]).empty


def test_a_user_from_another_domain_is_served_by_their_taste_there(frames):
    saves_, films = frames["interactions"], frames["interactions"].iloc[::-1]
    target = saves_[saves_["user_id"] != "user-000"]
    data = Dataset(
        target,
        frames["item_text"],
        domains={"films": {"interactions": films, "item_text": frames["item_text"]}},
    )
    model = small("ctr_swb").fit(data)
    genre = frames["item_features"].set_index("item_id")["genres"]
    liked = genre[saves_.loc[saves_["user_id"] == "user-000", "item_id"]].value_counts().index[:2]
    assert genre[model.recommend("user-000")["item_id"]].isin(liked).all()
    assert pair_set(model.recommend(domain="films")).isdisjoint(pair_set(films))
    with pytest.raises(InputError, match="ranks no domain named 'films'"):
        small("ials").fit(data).recommend(domain="films")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda model: model.recommend(k=0), "k: should be"),
        (lambda model: model.recommend(k="ten"), "k: should be"),
        (lambda model: model.recommend([None]), "empty id"),
        (lambda model: model.fit(saves(("a", "b"))), "takes a Dataset"),
        (lambda model: model.evaluate(None), "no test part"),
        (lambda _: Recommender("ctrswb"), "Did you mean ctr_swb"),
        (lambda _: Recommender("pmf").recommend(), "not fitted"),
    ],
)
def test_mistakes_are_refused(model, action, message):
    with pytest.raises(InputError, match=message):
        action(model)
