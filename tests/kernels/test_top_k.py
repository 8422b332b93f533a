import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import pairs_from

from xfer_rec.kernels import dense, ranking, top_k


def ranked(*arguments):
    _, items, scores = zip(*top_k(*arguments), strict=True)
    return torch.cat(items), torch.cat(scores)


@given(st.integers(1, 900), st.integers(1, 40), st.sampled_from([0, 0.3, 1]), st.integers(0, 999))
def test_top_k_equals_a_full_sort(device, count, k, hidden_share, seed):
    generator = torch.Generator().manual_seed(seed)
    # Small whole numbers give exact scores, and many ties.
    users, items = (
        torch.randint(-4, 5, (n, 3), generator=generator).float().to(device) for n in (6, count)
    )
    hidden = (torch.rand(6, count, generator=generator) < hidden_share).to(device)
    allowed = (torch.rand(count, generator=generator) < 0.8).to(device)
    allowed[0] = True
    asked = torch.tensor([4, 0, 5], device=device)

    best, scores = ranked(users, items, asked, allowed.nonzero()[:, 0], k, pairs_from(hidden))

    full = (users @ items.T).masked_fill(hidden | ~allowed, -math.inf)[asked]
    assert torch.equal(scores, full.sort(descending=True).values[:, : min(k, int(allowed.sum()))])
    assert torch.equal(best < 0, scores == -math.inf)
    assert torch.equal(full.gather(1, best.clamp_min(0))[best >= 0], scores[best >= 0])
    assert all(len(row[row >= 0].unique()) == (row >= 0).sum() for row in best)


@pytest.fixture
def tied(device):
    users, items = torch.ones(2000, 1, device=device), torch.ones(50, 1, device=device)
    return users, items, torch.arange(2000, device=device), torch.arange(50, device=device)


def test_ties_favour_no_item(tied):
    times_first = ranked(*tied, 1)[0].flatten().bincount(minlength=50)
    assert 20 < times_first.min() <= times_first.max() < 65


def test_ties_fall_alike_for_any_k_and_batch(tied, monkeypatch):
    whole = ranked(*tied, 30)[0]
    monkeypatch.setattr(ranking, "_USERS_PER_PASS", 7)
    monkeypatch.setattr(dense, "CPU_BATCH_NUMBERS", 200)
    users, items, rows, candidates = tied
    assert torch.equal(ranked(users, items, rows[100:140], candidates, 3)[0], whole[100:140, :3])


@pytest.mark.parametrize("sign", [1, 0, -1])
def test_leaving_out_short_vectors_changes_no_list(device, monkeypatch, sign):
    """Positive vectors leave most items out, and without positive scores none is."""
    generator = torch.Generator().manual_seed(0)
    users, items = (torch.rand(rows, 6, generator=generator) for rows in (200, 900))
    items = (items * 2.0 ** -torch.randint(12, (900, 1), generator=generator)).repeat(2, 1)
    hidden = pairs_from((torch.rand(200, 1800, generator=generator) < 0.2).to(device))
    given = [
        each.to(device) for each in (sign * users, items, torch.arange(200), torch.arange(9, 1800))
    ]
    expected = next(top_k(*given, 5, hidden))[1:]
    monkeypatch.setattr("xfer_rec.kernels.ranking._LARGE_CATALOGUE", 0)
    torch.testing.assert_close(next(top_k(*given, 5, hidden))[1:], expected)
