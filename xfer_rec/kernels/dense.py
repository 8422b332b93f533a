"""Dense products of tall matrices, and the batches that rows are worked in."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight

# Numbers in one batch. On a CPU it is what stays in cache; on a GPU, what keeps the card busy.
CPU_BATCH_NUMBERS = 2**22
GPU_BATCH_NUMBERS = 2**27

# Multiply-adds below which a convolution's set-up costs more than it saves.
_SMALL_PRODUCT = 2**24
_COLUMNS = 32


def batch_numbers(device: torch.device) -> int:
    return CPU_BATCH_NUMBERS if device.type == "cpu" else GPU_BATCH_NUMBERS


def row_batches(rows: int, width: int, device: torch.device) -> Iterator[slice]:
    """Cut ``rows`` rows of ``width`` numbers into even slices that fit the device's budget."""
    count = -(-rows // max(batch_numbers(device) // max(width, 1), 1))
    return (slice(rows * n // count, rows * (n + 1) // count) for n in range(count))


def column_batches(rows: int, width: int, device: torch.device) -> Iterator[slice]:
    """The same for columns, in runs that are long enough for a sparse product to be quick."""
    step = _COLUMNS * max(batch_numbers(device) // (rows * _COLUMNS), 1)
    count = max(width // step, 1)
    return (slice(step * n, step * (n + 1) if n + 1 < count else width) for n in range(count))


def inner_products(left: Tensor, right: Tensor) -> Tensor:
    """``left @ right.T``.

    On a CPU this runs as a 1x1 convolution, which torch hands to oneDNN. Its matrix product goes
    to MKL, which is several times slower on AMD processors with AVX-512.
    """
    if not _suits_onednn(left, len(right)):
        return left @ right.T
    return _as_rows(F.conv2d(_as_image(left), right.contiguous()[:, :, None, None]))


def gram(rows: Tensor, chosen: Tensor | None = None) -> Tensor:
    """``rows.T @ rows``, or that of the chosen ones."""
    if chosen is not None:
        batches = row_batches(len(chosen), rows.shape[1], rows.device)
        squares = (gram(rows.index_select(0, chosen[batch])) for batch in batches)
        return sum(squares, rows.new_zeros(rows.shape[1], rows.shape[1]))
    if not _suits_onednn(rows, rows.shape[1]):
        return rows.T @ rows
    image, width = _as_image(rows), rows.shape[1]
    return conv2d_weight(image, (width, width, 1, 1), image).view(width, width)


def _suits_onednn(rows: Tensor, outputs: int) -> bool:
    return (
        rows.device.type == "cpu"
        and rows.dtype == torch.float32
        and rows.numel() * outputs >= _SMALL_PRODUCT
        and torch.backends.mkldnn.is_available()
    )


def _as_image(rows: Tensor) -> Tensor:
    """Rows as one line of pixels, channels last, without a copy. A column of them is slower."""
    return rows.contiguous()[None, None].permute(0, 3, 1, 2)


def _as_rows(image: Tensor) -> Tensor:
    return image[0, :, 0].T.contiguous()
