"""Random numbers that depend on a seed and a position alone, never on batch, device or process."""

import zlib

import torch
from torch import Tensor

from xfer_rec.kernels.dense import row_batches


def scramble(keys: Tensor, *seeds: int | str) -> Tensor:
    """Hash integers to int32, one to one below 2**32. Each list of seeds gives another hash."""
    salt = zlib.crc32(repr(seeds).encode()) - 2**31
    return mix(mix(keys.to(torch.int32, copy=True)).add_(salt))


def mix(bits: Tensor) -> Tensor:
    """MurmurHash3's finaliser, in place on int32. The masks make torch's signed shifts unsigned."""
    bits ^= (bits >> 16).bitwise_and_(0xFFFF)
    bits *= 0x85EBCA6B - 2**32
    bits ^= (bits >> 13).bitwise_and_(0x7FFFF)
    bits *= 0xC2B2AE35 - 2**32
    bits ^= (bits >> 16).bitwise_and_(0xFFFF)
    return bits


def uniform(rows: Tensor, width: int, *seeds: int | str) -> Tensor:
    """``width`` numbers strictly between 0 and 1 for each of these row numbers."""
    row_keys = scramble(rows, *seeds, "row")
    column_keys = scramble(torch.arange(width, device=rows.device), *seeds, "column")
    draws = torch.empty(len(rows), width, device=rows.device)
    for batch in row_batches(len(rows), 4 * width, rows.device):
        draws[batch] = mix(row_keys[batch, None] + column_keys).bitwise_and_(2**23 - 1)
    return draws.add_(0.5).div_(2**23)


def normal(like: Tensor, *seeds: int | str) -> Tensor:
    """A standard normal number for each place of a table."""
    draws = uniform(torch.arange(len(like), device=like.device), like.shape[1], *seeds)
    return draws.mul_(2).sub_(1).erfinv_().mul_(2**0.5)


def signs(like: Tensor, *seeds: int | str, start: int = 0) -> Tensor:
    """-1 or 1 for each place of a vector: 32 to a hash, and near normal once a few are summed.

    ``start`` is the place of the first, in a longer vector.
    """
    places = torch.arange(start // 32, -(-(start + len(like)) // 32), device=like.device)
    octets = scramble(places, *seeds).view(torch.uint8).int()
    bits = torch.arange(256, device=like.device)[:, None] >> torch.arange(8, device=like.device)
    found = (bits % 2 * 2 - 1).to(like.dtype).index_select(0, octets)
    return found.flatten()[start % 32 :][: len(like)]
