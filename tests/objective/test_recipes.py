import pytest
from support import CPU, MODELS, TEXT_MODELS, scores_of, small

from xfer_rec import Dataset, InputError, Recommender
from xfer_rec.recipe import SECTIONS, Recipe

SETTINGS = [
    (name, key) for name in MODELS for key in Recipe.load(name).config if key not in SECTIONS[2:]
]


@pytest.fixture(scope="module")
def two_domains(frames):
    return Dataset(**frames, domains={"films": frames["interactions"][::2]})


@pytest.fixture(scope="module")
def unchanged(two_domains):
    return {name: scores_of(small(name).fit(two_domains)) for name in MODELS}


@pytest.mark.parametrize(("name", "key"), [pair for pair in SETTINGS if pair[1] != "name"])
def test_every_setting_changes_the_result(two_domains, unchanged, name, key):
    default = small(name).recipe.config[key]
    other = {"optimize_theta": True, "alpha": 3, "epochs": 1, "folds": 3, "factors": 7, "sweeps": 4}
    model = small(name, **{key: other[key] if key in other else default / 4}).fit(two_domains)
    assert (scores_of(model) - unchanged[name]).abs().max(axis=None) > 1e-5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"factor": 8}, r"model\.factor: no such setting\. Did you mean factors"),
        ({"regularization": 1}, r"model\.regularization: no such setting"),
        ({"factors": 0}, r"model\.factors: should be greater"),
        ({"factors": 10**6}, r"model\.factors: should be less"),
        ({"factors": "many"}, r"model\.factors: should be a number"),
        ({"factors": 2.5}, r"model\.factors"),
        ({"epochs": 0}, r"model\.epochs"),
        ({"sweeps": True}, r"model\.sweeps"),
        ({"offset_penalty": -1}, r"model\.offset_penalty"),
        ({"user_penalty": float("nan")}, r"model\.user_penalty"),
        ({"optimize_theta": "maybe"}, r"model\.optimize_theta"),
        ({"seed": -1}, "seed"),
        ({"terms": {"text": {"part": "os.system"}}}, r"terms\.text\.part: no such part"),
        ({"terms": {"text": {"part": "dot"}}}, "no subclass of Term"),
        ({"terms": {"text": {"wieght": 1}}}, "Did you mean weight"),
        ({"terms": {"text": {"to": "thet"}}}, "Did you mean theta"),
        ({"terms": {"text": {"to": "U"}}}, "should name a table of 240 x 12"),
        ({"terms": {"fit": {"rule": {"left": "V", "right": "U"}}}}, "users with one of items"),
        ({"blocks": {"topics": {"rows": "items"}}}, "has this name already"),
        ({"terms": {"idle": {"part": "anchor", "block": "theta", "weight": 1}}}, "change nothing"),
        ({"trainer": {"max_time": "10min"}}, "trainer"),
        ({"plan": []}, "no steps"),
        ({"plan": [{"solve": "W", "by": "cg"}]}, "nothing is named 'W'"),
        ({"serve": "text"}, "should name a loss"),
        ({"trainer": {"max_epochs": 3}}, r"trainer\.max_epochs: no such setting"),
        ({"trainer": {"devices": 5000}}, "at most 4,096 processes"),
    ],
)
def test_a_bad_setting_is_refused_before_training(shop, settings, message):
    with pytest.raises(InputError, match=message):
        small("ctr_swb", **settings).check(shop)


@pytest.mark.parametrize("name", TEXT_MODELS)
def test_a_text_model_says_what_it_needs(frames, name):
    with pytest.raises(InputError, match=f"{name} needs item_text"):
        small(name).check(Dataset(frames["interactions"]))


def test_a_recipe_file_builds_on_a_built_in_one(shop, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "defaults: [pmf]\nfactors: 12\nepochs: 3\nitem_penalty: 2\n"
    )
    mine = Recommender(tmp_path / "mine.yaml", trainer=CPU).fit(shop)
    assert scores_of(mine).equals(scores_of(small("pmf", item_penalty=2).fit(shop)))


def test_a_source_at_weight_zero_leaves_the_plain_model(frames, shop):
    again = {
        "interactions": frames["interactions"][::-2].assign(user_id="user-000"),
        "shared": "both",
    }
    both = small("ctr_swb", source_weight=0).fit(Dataset(**frames, domains={"views": again}))
    assert scores_of(both).equals(scores_of(small("ctr_swb").fit(shop)))


def test_a_recipe_may_serve_a_loss_on_a_derived_relation(shop):
    derived = {"shares": {"part": "row_shares", "data": "interactions"}}
    terms = {"fit": {"part": "all_pairs", "data": "shares", "weight": 100}}
    model = small("pmf", relations=derived, terms=terms).fit(shop)
    top = model.recommend("user-003", k=1)
    assert model.explain(top)["contribution"].sum() == pytest.approx(top["score"][0], abs=1e-6)
