"""Two gloo processes against one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from support import THOROUGH, scores_of

from xfer_rec import Recommender
from xfer_rec.cli import main

TRAIN = "train trainer=cpu data.users=200 data.items=240 model.factors=8 model.sweeps=10 refit=true"
COMMAND = [sys.executable, "-m", "xfer_rec", *TRAIN.split()]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]


def assert_same_run(folder, expected):
    scores = (scores_of(Recommender.load(each)) for each in (folder, expected))
    np.testing.assert_allclose(*scores, atol=2e-3)
    assert {file.name for file in Path(folder).iterdir()} == {
        "config.yaml",
        "details.json",
        "metrics.json",
        "model.ckpt",
    }


@pytest.mark.dear
def test_every_model_gives_the_result_of_one_process(tmp_path, request):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for count in "12":
        program = [sys.executable, request.path.with_name("fit_everything.py"), count, tmp_path]
        subprocess.run(program, env=environment, check=True, timeout=900, stdout=subprocess.PIPE)
    alone, first, second = (torch.load(tmp_path / f"{name}.pt") for name in ("1-0", "2-0", "2-1"))

    for found in (first, second):
        assert found.pop("shares") == pytest.approx([0.5] * 3, abs=0.06)
        assert "different seeds" in found.pop("refusal")
    gaps = {}
    for name, (scores, history) in first.items():
        assert torch.equal(scores, second[name][0]), name
        assert history == pytest.approx(alone[name][1], rel=5e-3), name
        gaps[name] = float((scores - alone[name][0]).norm() / scores.norm().clamp_min(1e-9))
    assert {name: gap for name, gap in gaps.items() if gap > 2e-3} == {}


def test_torchrun_joins_its_processes_in_one_fit(in_tmp):
    assert main([*TRAIN.split(), "output=one"]) == 0
    command = [*TORCHRUN, "--nproc-per-node=2", *COMMAND[1:], "output=two"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Saved the run") == done.stdout.count("ndcg") == 1
    assert_same_run("two", "one")
    one, two = (json.loads(Path(name, "metrics.json").read_bytes()) for name in ("one", "two"))
    assert two["recall@100"] == pytest.approx(one["recall@100"], abs=0.005)


def test_a_lost_process_ends_the_fit_and_it_resumes(in_tmp):
    options = ["split=none", "trainer.checkpoint_seconds=0", "trainer.devices=2", "output=two"]
    job = subprocess.Popen(
        [*COMMAND, *options, "model.epochs=100000"], stderr=subprocess.PIPE, text=True
    )
    try:
        next(line for line in job.stderr if line.startswith("Epoch 3/"))
        (child,) = (p for p in psutil.Process(job.pid).children() if "train" in p.cmdline())
        child.kill()
        errors = job.stderr.read()
        assert job.wait() != 0
    finally:
        job.kill()
    assert "was lost" in errors or "Child process" in errors

    epochs = f"model.epochs={len(Recommender.load('two').history) + 2}"
    done = subprocess.run(
        [*COMMAND, *options, epochs, "resume=true"], check=True, timeout=200, capture_output=True
    )
    assert done.stderr.splitlines()[-1].startswith(b"Saved the run")  # and no noise at exit
    assert main([*TRAIN.split(), "split=none", epochs, "output=one"]) == 0
    assert_same_run("two", "one")


@pytest.mark.dear
@pytest.mark.skipif(not THOROUGH, reason="XFER_REC_THOROUGH is not set")
def test_a_sweep_of_two_processes_goes_on_past_a_job_that_only_the_first_can_refuse(in_tmp):
    Path("a file").touch()
    options = [
        "-m",
        "model=ctr_lda,lda",
        "trainer.devices=2,1",
        "cache=a file/cache",
        "output=sweep",
    ]
    done = subprocess.run([*COMMAND, *options], capture_output=True, text=True, timeout=100)
    assert "4 of 4 jobs failed" in done.stderr
    assert "Not a directory" in done.stderr
    assert "need the same trainer.devices" in done.stderr
