"""The Numba and Triton kernels against torch's. Without a GPU, Triton's interpreter runs them."""

import ctypes.util
import json
import os
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import dense, pairs_from, planted_corpus, scores_of, small
from torch.testing import assert_close

from xfer_rec import InputError, TopicModel
from xfer_rec.kernels import top_k
from xfer_rec.kernels.backends import compiled
from xfer_rec.kernels.conjugate import RowSystems, solve_rows
from xfer_rec.kernels.topics import Counts, Fold, Routes, renew_documents

LENGTHS = st.lists(st.sampled_from([0, 1, 2, 4, 5, 9, 30, 70]), min_size=1, max_size=6).filter(any)
WIDTHS, SEEDS = st.sampled_from([1, 5, 8, 33]), st.integers(0, 2**16)
CLOSE = {"rtol": 2e-3, "atol": 2e-4}


@pytest.fixture(scope="module", params=["numba", "triton"])
def backend(request, device):
    """The back end's name and device. Triton cuts rows at 8 pairs, so that some are long."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "triton":
            pytest.importorskip("triton")
            patch.setattr(import_module("xfer_rec.kernels.cuda.planning"), "LONGEST", 8)
        yield request.param, device if request.param == "triton" else torch.device("cpu")


def under(name, work, threads=3):
    before = torch.get_num_threads()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XFER_REC_KERNELS", name)
        torch.set_num_threads(threads)
        try:
            return work()
        finally:
            torch.set_num_threads(before)


def drawn(lengths, seed, device):
    """A pattern with rows of these lengths, and a source of numbers between 0 and 1."""
    generator = torch.Generator().manual_seed(seed)

    def draw(*shape):
        return torch.rand(shape, generator=generator).to(device)

    places = draw(len(lengths), 70).argsort(1)
    return pairs_from(places < torch.tensor(lengths, device=device)[:, None]), draw


def test_each_back_end_is_really_used(backend):
    name, device = backend
    table = torch.ones(1, 1, device=device)
    for kernel in ("dot", "solve_rows", "renew_documents" if name == "numba" else "route"):
        found = under(name, lambda kernel=kernel: compiled(kernel, table, 1))
        assert found.__module__.split(".")[2] == {"numba": "cpu", "triton": "cuda"}[name]
    assert under("auto", lambda: compiled("dot", table, 1)) is None
    assert bool(under("auto", lambda: compiled("dot", table, 2**30))) != table.is_cuda
    with pytest.raises(InputError, match="Choose auto, torch"):
        under("fast", lambda: compiled("dot", table, 1))


def test_a_gpu_without_a_c_compiler_fits_by_torch(device, tmp_path):
    if device.type != "cuda":
        pytest.skip("it needs a GPU")
    program = (
        "from xfer_rec import *; print(TopicModel(topics=2).fit_transform(['red', 'sky']).sum())"
    )
    environment = os.environ | {"CC": str(tmp_path / "cc"), "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert float(done.stdout) == pytest.approx(2)


@pytest.mark.parametrize("kind", ["lda", "swb"])
def test_replayed_sweeps_equal_launched_ones(device, kind, monkeypatch):
    if device.type != "cuda":
        pytest.skip("it needs a GPU")
    counts = planted_corpus(0)[0]

    def fitted():
        model = TopicModel(kind, 8, sweeps=15, device=device).fit(counts)
        return model.components_, model.special_.toarray(), model.transform(counts[:9])

    monkeypatch.setenv("XFER_REC_KERNELS", "triton")
    replayed = fitted()
    monkeypatch.setattr("xfer_rec.kernels.replay._LAUNCH_BOUND", 0)
    assert_close(replayed, fitted())


@settings(max_examples=12)
@given(LENGTHS, WIDTHS, SEEDS)
def test_products_equal_dense_ones(backend, lengths, width, seed):
    pairs, draw = drawn(lengths, seed, backend[1])
    left, right = draw(len(lengths), width), draw(70, width)
    weights, slopes = draw(len(pairs)), draw(len(pairs))
    scores, matrix = left @ right.T, dense(pairs, weights)
    found = under(
        backend[0],
        lambda: [
            pairs.dot(left, right),
            pairs.rows(weights, right),
            pairs.scored_rows(left, right, weights),
            pairs.scored_rows(left, right, weights, slopes),
        ],
    )
    pulled = [(matrix * scores + each) @ right for each in (0, dense(pairs, slopes))]
    assert_close(
        found, [scores[pairs.row_of_pair, pairs.columns], matrix @ right, *pulled], **CLOSE
    )


@settings(max_examples=12)
@given(LENGTHS, WIDTHS, st.sampled_from([0, 1, None]), SEEDS)
def test_row_solves_take_the_steps_of_torch(backend, lengths, width, diagonal_rows, seed):
    pairs, draw = drawn(lengths, seed, backend[1])
    own, residual, others = (
        draw(len(lengths), width),
        draw(len(lengths), width),
        draw(70, width) - 0.5,
    )
    ridge = scale = None
    if diagonal_rows != 0:
        ridge, scale = (draw(len(lengths), width)[:diagonal_rows] + 0.5 for _ in range(2))
        scale[:, 1:2] = 0
    loss = pairs, own, others, draw(len(pairs)), draw(len(pairs))

    def solve():
        return solve_rows(RowSystems(*loss, residual.clone(), ridge, scale), 3)

    assert_close(under(backend[0], solve), under("torch", solve), **CLOSE)


@pytest.mark.parametrize("name", ["torch", "numba"])
def test_enough_steps_solve_each_row(name):
    pairs, draw = drawn([0, 3, 30], 0, "cpu")
    own, residual, ridge, others = draw(3, 4), draw(3, 4), draw(3, 4) + 1, draw(70, 4)
    weights, slopes = draw(len(pairs)), draw(len(pairs))
    matrices = torch.einsum("ij,jk,jl->ikl", dense(pairs, weights), others, others)
    sides = residual - torch.einsum("ikl,il->ik", matrices, own) - dense(pairs, slopes) @ others
    system = RowSystems(pairs, own, others, weights, slopes, residual.clone(), ridge, 1 / ridge)
    expected = torch.linalg.solve(matrices + ridge.diag_embed(), sides)
    assert_close(under(name, lambda: solve_rows(system, 8)), expected, **CLOSE)


@pytest.mark.filterwarnings("ignore:divide by zero")  # the interpreter's log of no chance
@settings(max_examples=12)
@given(LENGTHS, st.sampled_from([8, 24]), st.sampled_from([None, 0.0, 0.4]), SEEDS)
def test_topic_updates_equal_those_of_torch(backend, lengths, width, opened, seed):
    pairs, draw = drawn(lengths, seed, backend[1])
    fold = Fold(pairs, (draw(len(pairs)) ** 8 * 60).floor() + 1)
    tables = [draw(len(lengths), width) + 0.1 for _ in range(3)]
    words, scale, routes = draw(70, width), draw(width) / 5000, None
    if opened is not None:
        columns = torch.tensor([1, 1, opened, 1], device=pairs.device)
        routes = Routes((draw(len(lengths), 4) + 0.1) * columns, draw(70) / 70, 0.01)

    def renew():
        documents = Counts(*(table.clone() for table in tables), 0.1)
        return renew_documents(fold, documents, words, scale, routes), documents[:2]

    (routed, *found), counts = under(backend[0], renew)
    (expected, *wanted), due = under("torch", renew)
    # A weight is a small difference over a small mass, so it is compared through its copies.
    assert_close(
        [routed[1:], counts, found[0]], [expected[1:], due, wanted[0]], rtol=2e-3, atol=2e-3
    )
    assert_close(found[1] * words, wanted[1] * words, rtol=2e-3, atol=2e-3)


@given(
    st.integers(1, 20), st.integers(1, 12), st.sampled_from([2, 50, 10**6]), st.floats(0, 1), SEEDS
)
def test_compiled_lists_are_those_of_torch(users, k, levels, hidden_share, seed):
    """Few levels give ties, and a large hidden share lists that run out."""
    generator = torch.Generator().manual_seed(seed)
    scores = torch.randint(-levels, levels, (users, 150), generator=generator).float()
    hidden = pairs_from(torch.rand(users, 150, generator=generator) < hidden_share**0.1)
    given = torch.eye(users), scores.T, torch.arange(users), torch.arange(5, 150), k, hidden
    found, expected = (under(name, lambda: next(top_k(*given))[1:]) for name in ("numba", "torch"))
    assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["ctr_swb", "ials", "bayesian_mf", "fusion"])
def test_a_fit_by_numba_is_the_fit_by_torch(shop, name):
    found, expected = (
        under(kernels, lambda: scores_of(small(name).fit(shop))) for kernels in ("numba", "torch")
    )
    np.testing.assert_allclose(found, expected, atol=5e-3)


@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="it is about GNU OpenMP")
def test_numba_keeps_the_thread_settings_and_spares_a_forked_child():
    program = """
import ctypes, ctypes.util, os
openmp = ctypes.CDLL(ctypes.util.find_library("gomp"))  # as a library imported earlier would
import torch
from xfer_rec.kernels import Pairs
torch.set_num_threads(1)
pairs, ones = Pairs(torch.tensor([0, 1]), torch.tensor([0]), 1), torch.ones(1, 8)
assert pairs.dot(ones, ones) == 8 and torch.get_num_threads() == 1
assert openmp.omp_get_max_active_levels() == 1
if not os.fork():
    os._exit(int(pairs.dot(ones, ones)))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 8
"""
    environment = os.environ | {"XFER_REC_KERNELS": "numba"}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0


def test_every_triton_kernel_compiles_for_sm_90(tmp_path, request):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    program = request.path.with_name("compile_ahead.py")
    output = subprocess.run(
        [sys.executable, program], env=environment, stdout=subprocess.PIPE, check=True
    )
    sizes = json.loads(output.stdout)
    assert sizes.keys() == {"_dot", "_sums", "_solve", "_route"}
    assert min(map(min, sizes.values())) > 0
