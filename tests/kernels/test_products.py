import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import pairs_from
from torch.testing import assert_close

from xfer_rec import InputError
from xfer_rec.kernels import choose_device, gathered_dot, gram, inner_products, row_batches, uniform

sizes, seeds = st.integers(1, 12), st.integers(0, 2**16)


def draw(seed, device, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator).to(device) for shape in shapes]


@given(sizes, sizes, sizes, st.sampled_from([-9.0, 0.0, 1.0, 9.0]), seeds)
def test_sparse_products_equal_dense_ones(device, rows, columns, width, cut, seed):
    full, left, right = draw(seed, device, (rows, columns), (rows, width), (columns, width))
    mask = full > cut
    pairs, weights, matrix = pairs_from(mask), full[mask], full * mask
    assert_close(pairs.dot(left, right), (left @ right.T)[mask])
    assert_close(gathered_dot(left, right, *mask.nonzero().T), (left @ right.T)[mask])
    assert_close(pairs.rows(weights, right), matrix @ right)
    assert_close(pairs.cols(weights, left), matrix.T @ left)
    assert_close(pairs.row_sums(weights), matrix.sum(1))
    assert_close(pairs.col_sums(weights), matrix.sum(0))


@given(sizes, sizes, st.lists(st.integers(0, 11), max_size=8), seeds)
def test_taking_rows_keeps_their_pairs_and_values(device, rows, columns, chosen, seed):
    (full,) = draw(seed, device, (rows, columns))
    chosen = torch.tensor(chosen, dtype=torch.int64, device=device) % rows
    part, positions = pairs_from(full > 0).take_rows(chosen)
    assert torch.equal(
        torch.stack([part.row_of_pair, part.columns], 1), (full[chosen] > 0).nonzero()
    )
    assert torch.equal(full[full > 0][positions], full[chosen][full[chosen] > 0])


def test_dot_has_the_numerical_gradient(device):
    full, *factors = draw(0, device, (5, 6), (5, 3), (6, 3))
    assert torch.autograd.gradcheck(
        pairs_from(full > 0).dot, [x.double().requires_grad_() for x in factors]
    )


@pytest.mark.parametrize(("product", "rows"), [("rows", 6), ("cols", 5)])
def test_the_sums_have_the_numerical_gradients(device, product, rows):
    full, table = draw(0, device, (5, 6), (rows, 3))
    inputs = [x.double().requires_grad_() for x in (full[full > 0], table)]
    function = getattr(pairs_from(full > 0), product)
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize("rows", [7, 5003])
def test_dense_products_and_their_gradients(device, rows):
    left, right, weights = draw(0, device, (rows, 70), (90, 70), (70, 70))
    close = {"atol": 2e-2, "rtol": 1e-4}
    assert_close(inner_products(left, right), left @ right.T, **close)
    assert_close(gram(left), left.T @ left, **close)
    (found,) = torch.autograd.grad((gram(left.requires_grad_()) * weights).sum(), left)
    assert_close(found, left @ (weights + weights.T), **close)


@given(st.integers(0, 10**7), st.integers(1, 4096))
def test_batches_cover_each_row_once(device, rows, width):
    edges = [0]
    for batch in row_batches(rows, width, device):
        assert batch.start == edges[-1] < batch.stop
        edges.append(batch.stop)
    assert edges[-1] == rows


def test_noise_is_uniform_and_depends_on_the_row_and_seed_alone(device):
    rows = torch.arange(2000, device=device)
    draws = uniform(rows, 50, 3)
    assert torch.equal(uniform(rows[[1999, 5]], 50, 3), draws[[1999, 5]])
    assert torch.equal(uniform(rows.cpu(), 50, 3), draws.cpu())
    assert_close(draws.cpu().histc(10, 0, 1), torch.full((10,), 10_000.0), atol=400, rtol=0)
    columns = torch.cat([draws, uniform(rows, 50, 4)], 1).T
    assert columns.corrcoef().fill_diagonal_(0).abs().max() < 0.11


@pytest.mark.parametrize("name", ["abacus", "cuda:99"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(InputError, match=name):
        choose_device(name)
