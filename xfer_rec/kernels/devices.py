"""Choosing the device to work on."""

import torch

from xfer_rec.errors import InputError


def choose_device(name: str | torch.device) -> torch.device:
    """``auto`` is a CUDA GPU where there is one, and else the CPU. Other names are torch's own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device("cuda" if name == "gpu" else name)
        usable = (device.index or 0) < torch.get_device_module(device).device_count()
    except RuntimeError:
        raise InputError(f"{name!r} is not a device. Choose auto, cpu or cuda.") from None
    if not usable:
        raise InputError(
            f"This machine has no {name} device that torch can use. Choose auto or cpu."
        )
    return device
