from concurrent.futures import ThreadPoolExecutor

import pytest
from support import CPU, scores_of, small

from xfer_rec import Dataset
from xfer_rec.knowledge.sampler import Sampler


@pytest.fixture
def sweeps(monkeypatch):
    """A list that grows by one for each sweep of the sampler."""
    done, sweep = [], Sampler.sweep
    monkeypatch.setattr(
        Sampler, "sweep", lambda *args, **kwargs: done.append(sweep(*args, **kwargs))
    )
    return done


def test_topics_are_reused_only_for_the_same_text_settings_and_seed(frames, shop, tmp_path, sweeps):
    first = small("ctr_swb", cache=tmp_path).fit(shop)
    small("swb", cache=tmp_path, epochs=1).fit(shop.split("cold_items")[0])
    assert scores_of(small("ctr_swb", cache=tmp_path).fit(shop)).equals(scores_of(first))
    assert len(sweeps) == 10

    other_text = Dataset(frames["interactions"], frames["item_text"].drop(columns="title"))
    small("ctr_swb", cache=tmp_path).fit(other_text)
    small("ctr_swb", cache=tmp_path, seed=1).fit(shop)
    small("ctr_swb", cache=tmp_path, alpha=0.2).fit(shop)
    small("ctr_lda", cache=tmp_path).fit(shop)
    assert len(sweeps) == 50


def test_a_damaged_entry_is_fitted_again(shop, tmp_path):
    first = small("lda", cache=tmp_path).fit(shop)
    next(tmp_path.glob("*.pt")).write_bytes(b"half a file")
    assert scores_of(small("lda", cache=tmp_path).fit(shop)).equals(scores_of(first))


@pytest.mark.parametrize("name", ["ctr_lda", "ctr_swb"])
def test_a_fit_stopped_among_the_topic_sweeps_goes_on_from_there(
    shop, tmp_path, sweeps, monkeypatch, name
):
    model, counting = small(name, trainer=CPU | {"checkpoint_seconds": 0}), Sampler.sweep

    def stop_after_six(*args, **kwargs):
        if len(sweeps) == 6:
            raise KeyboardInterrupt
        counting(*args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Sampler, "sweep", stop_after_six)
        with pytest.raises(KeyboardInterrupt):
            model.fit(shop, checkpoint=tmp_path / "model.ckpt")
    model.fit(shop, checkpoint=tmp_path / "model.ckpt", resume=True)
    assert len(sweeps) == 10
    assert [path.name for path in tmp_path.iterdir()] == ["model.ckpt"]
    assert scores_of(model).equals(scores_of(small(name).fit(shop)))


@pytest.mark.filterwarnings("ignore:::pytorch_lightning")  # threads undo each other's filters
def test_runs_that_share_a_cache_fit_their_topics_once(shop, tmp_path, sweeps):
    models = [small("ctr_lda", cache=tmp_path, epochs=epochs) for epochs in (1, 2)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda model: model.fit(shop), models))
    assert len(sweeps) == 10
