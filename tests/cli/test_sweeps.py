"""Sweeps that are run again, extended, or named by an experiment."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser

from xfer_rec import InputError, Recommender
from xfer_rec.cli.loggers import instantiated
from xfer_rec.recipe import Recipe
from xfer_rec.settings import CONF, choices

SHOP = "trainer=cpu data.users=100 data.items=120 output=sweep"


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("sweep").glob("*/*")}


def results():
    return pd.read_csv("sweep/results.csv")


def test_a_rerun_does_only_what_is_missing_and_a_wider_grid_adds_to_it(cli):
    cli(f"train -m {SHOP} model=pmf model.factors=2,4,6")
    first, before = results(), stamps()
    shutil.rmtree("sweep/1")
    Path("sweep/2/metrics.json").unlink()  # as if it had been killed after its last epoch
    cli(f"train -m {SHOP} model=pmf model.factors=2,4,6")
    assert results()["recall@20"].tolist() == first["recall@20"].tolist()
    assert {path.parent.name for path, at in stamps().items() if at != before[path]} == {"1", "2"}

    before = stamps()
    cli(f"train -m {SHOP} model=pmf model.factors=3,4")
    assert stamps().items() >= before.items()
    assert results()["model.factors"].tolist() == [2, 4, 6, 3]
    assert Recommender.load("sweep/3").recipe.config["factors"] == 3


def test_a_rerun_on_changed_files_keeps_the_earlier_results_and_says_why(cli, frames):
    command = "train -m data=files data.interactions=saves.csv model=popularity output=sweep"
    frames["interactions"].to_csv("saves.csv", index=False)
    cli(command)
    before = stamps()
    frames["interactions"][5:].to_csv("saves.csv", index=False)
    assert "run on other data" in cli(command, status=1).err
    assert stamps() == before
    cli(f"{command} overwrite=true")
    assert stamps() != before


def test_a_resumed_sweep_gives_its_jobs_more_epochs(cli):
    cli(f"train -m {SHOP} model=pmf model.factors=2,4 model.epochs=2")
    cli(f"train -m {SHOP} model=pmf model.factors=2,4 model.epochs=3 resume=true")
    assert [len(Recommender.load(f"sweep/{job}").history) for job in results()["job"]] == [3, 3]


def test_a_setting_goes_to_the_models_that_have_it_and_equal_jobs_run_once(cli):
    log = cli(f"train -m {SHOP} model=pmf,popularity model.factors=2,4").err
    assert log.count("the same as job") == 1
    widths = [Recommender.load(f"sweep/{job}").vectors()[0].shape[1] for job in range(4)]
    assert widths == [2, 4, 1, 1]
    wrong = cli("train -m model=pmf,popularity model.sweeps=2,4", status=1).err
    assert "model.sweeps: no such setting" in wrong


def test_a_run_records_itself_and_feeds_a_logger_named_in_its_config(cli):
    logger = (
        "+trainer.logger._target_=pytorch_lightning.loggers.CSVLogger +trainer.logger.save_dir=logs"
    )
    cli(f"train {SHOP} model=pmf model.factors=2 seed=3 {logger}")
    details = json.loads(Path("sweep/details.json").read_text())
    assert (details["seed"], details["versions"]["pandas"]) == (3, pd.__version__)
    (folder,) = Path("logs").glob("*/*")
    logged = pd.read_csv(folder / "metrics.csv")
    assert logged["objective"].dropna().tolist() == pytest.approx(details["history"])
    assert logged["recall_at_20"].max() == pytest.approx(
        json.loads(Path("sweep/metrics.json").read_text())["recall@20"]
    )
    assert yaml.safe_load((folder / "hparams.yaml").read_text())["model"]["factors"] == 2

    cli(f"train {SHOP} model=popularity data.seed=1 overwrite=true")
    assert (
        json.loads(Path("sweep/details.json").read_text())["fingerprints"]
        != details["fingerprints"]
    )
    wrong = cli(
        f"train {SHOP} model=pmf +trainer.logger._target_=no.such.Logger overwrite=true", status=1
    )
    assert "trainer.logger: it cannot be built" in wrong.err


def test_a_config_builds_lightning_s_classes_and_calls_nothing_else(in_tmp):
    timer = {
        "_target_": "pytorch_lightning.callbacks.Timer",
        "duration": {"_target_": "datetime.timedelta", "minutes": 2},
    }
    (built,) = instantiated({"callbacks": [timer]}, True)["callbacks"]
    assert built.time_remaining() == 120

    Path("kept").mkdir()
    removal = {"_target_": "shutil.rmtree", "path": "kept"}
    for callback in (removal, timer | {"duration": removal}):
        with pytest.raises(InputError, match=r"trainer\.callbacks: .*shutil\.rmtree"):
            instantiated({"callbacks": callback}, True)
    assert Path("kept").exists()
    with pytest.raises(InputError, match=r"a subclass of pytorch_lightning\.loggers\.Logger"):
        instantiated({"logger": timer}, True)


@pytest.mark.parametrize("name", choices("experiment"))
def test_every_study_names_settings_that_exist(name):
    grid = yaml.safe_load((CONF / f"experiment/{name}.yaml").read_text("utf-8"))["hydra"][
        "sweeper"
    ]["params"]
    parsed = OverridesParser.create().parse_overrides(
        [f"{key}={value}" for key, value in grid.items()]
    )
    values = {
        each.get_key_element(): list(each.sweep_string_iterator())
        if each.is_sweep_override()
        else [each.get_value_element_as_str()]
        for each in parsed
    }
    with initialize_config_module("xfer_rec.conf"):
        config = compose(
            "train", [f"experiment={name}", *(f"{k}={v[-1]}" for k, v in values.items())]
        )
    assert config.title
    known = {f"++model.{key}" for model in values["model"] for key in Recipe.load(model).config}
    assert {key for key in values if key.startswith("++")} <= known


def test_a_study_runs_from_its_name_and_fits_each_topic_model_once(cli):
    small = "data=generated data.users=100 data.items=120 model.factors=6 model.sweeps=10 seed=0"
    log = cli(f"train +experiment=swb_codes {small} stress.codes=0,2 model=ctr_swb,swb,random").err
    table = pd.read_csv("outputs/swb_codes/results.csv")
    assert (len(table), log.count("Fitting 6 SWB topics")) == (6, 2)
    assert not list(Path("outputs").glob("*/*/model.ckpt"))
    again = cli(f"train experiment=swb_length {small} stress.text_length=null model=swb").err
    assert "Fitting 6" not in again


def test_a_study_shows_its_settings_without_running(cli):
    assert "product codes" in cli("train experiment=swb_codes --cfg job").out
    assert not Path("outputs").exists()


def test_the_papers_settings():
    ctr, pmf = (Recipe.load(f"paper/{name}").config for name in ("ctr_swb", "pmf"))
    assert [ctr["terms"][term]["weight"] for term in ("text", "shrink")] == [100, 0.01]
    priors = ("alpha", "word_prior", "special_prior", "background_prior", "switch_prior")
    assert [ctr["knowledge"]["topics"][key] for key in priors] == [0.1, 0.01, 0.0001, 0.01, 0.3]
    assert (pmf["user_penalty"], pmf["item_penalty"], pmf["unobserved_weight"]) == (0.01,) * 3


def test_random_scores_as_chance_does_and_follows_its_seed(shop):
    train, test = shop.split("cold_items")
    found = [
        Recommender("random", seed=seed).fit(train).evaluate(test)["recall@10"] for seed in range(6)
    ]
    assert len(set(found)) == 6
    assert sum(found) / 6 == pytest.approx(10 / len(test.candidates), abs=0.04)


def test_a_sweep_takes_no_new_job_on_changed_files(cli, frames):
    command = "train -m data=files data.interactions=saves.csv output=sweep model="
    frames["interactions"].to_csv("saves.csv", index=False)
    cli(f"{command}popularity,socialmf", status=1)
    cli(f"{command}random title=Renamed")
    assert results()["error"].notna().tolist() == [False, True, False]
    frames["interactions"][5:].to_csv("saves.csv", index=False)
    assert "run on other data" in cli(f"{command}pmf", status=1).err


def test_resuming_a_sweep_over_epochs_keeps_each_result(cli):
    cli(f"train -m {SHOP} model=pmf model.factors=2 model.epochs=2,4")
    cli(f"train -m {SHOP} model=pmf model.factors=2 model.epochs=3,2,4 resume=true")
    assert [len(Recommender.load(f"sweep/{job}").history) for job in results()["job"]] == [2, 4, 3]


def test_a_sweep_without_details_is_extended_by_its_table(cli):
    cli(f"train -m {SHOP} model=popularity,random split.seed=0")
    for file in Path("sweep").glob("*/details.json"):
        file.unlink()
    cli(f"train -m {SHOP} model=popularity,random split.seed=0,1")
    assert results()["model"].tolist() == ["popularity", "random"] * 2


def test_null_and_the_cutoffs_can_be_swept_and_reported(cli):
    cli(f"train -m {SHOP} model=popularity data.stop_words=null,english 'k=[10],[20]'")
    cli("report run=sweep")
    assert len(results()) == 4
