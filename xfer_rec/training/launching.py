"""Starting the processes of a fit through Lightning, or joining those that a launcher started."""

import logging
import multiprocessing
import os
import sys
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal

import torch
import torch.distributed as dist
from lightning_fabric import Fabric
from lightning_fabric.strategies import DDPStrategy

from xfer_rec.errors import InputError, SettingError
from xfer_rec.kernels import choose_device
from xfer_rec.kernels.processes import ALONE, Processes
from xfer_rec.settings import Count, checked, inside

MAX_PROCESSES = 4096
_LONGEST_WAIT = timedelta(hours=2)  # the others wait while the first scores a fit


def launched(trainer: Mapping[str, Any]) -> tuple[Processes, torch.device]:
    """This process's place and device. The processes stay together for all later fits."""
    with inside("trainer"):
        kind = checked("accelerator", trainer["accelerator"], Literal["auto", "cpu", "gpu", "cuda"])
        device, (devices, nodes) = choose_device(kind), _numbers(trainer)
        if devices * nodes == 1:
            return ALONE, device
        if not dist.is_initialized():
            _start(device.type, devices, nodes)
        if (count := dist.get_world_size()) != devices * nodes:
            raise SettingError("devices", f"{count} processes are running, not {devices * nodes}.")
    if device.type == "cuda":
        device = torch.device("cuda", torch.cuda.current_device())
    return Processes(dist.get_rank(), count), device


def _numbers(trainer: Mapping[str, Any]) -> tuple[int, int]:
    """Processes on each machine, and machines. ``auto`` is what torchrun started, or else 1."""
    devices, nodes = (
        checked(key, trainer[key], Count | Literal["auto"]) for key in ("devices", "num_nodes")
    )
    by_torchrun = devices != 1 and dist.is_available() and dist.is_torchelastic_launched()
    if devices == "auto":
        devices = int(os.environ["LOCAL_WORLD_SIZE"]) if by_torchrun else 1
    if nodes == "auto":
        nodes = int(os.environ["GROUP_WORLD_SIZE"]) if by_torchrun else 1
    if devices * nodes > MAX_PROCESSES:
        raise SettingError("devices", f"a fit has at most {MAX_PROCESSES:,} processes.")
    return devices, nodes


def _start(kind: str, devices: int, nodes: int) -> None:
    if kind == "cuda" and devices > torch.cuda.device_count():
        raise SettingError("devices", f"this machine has {torch.cuda.device_count()} GPUs.")
    if kind == "cpu" and devices > max(2 * (os.cpu_count() or 1), 4):
        raise SettingError("devices", f"this machine has only {os.cpu_count()} cores.")
    started = os.environ.keys() & {"LOCAL_RANK", "SLURM_LOCALID"}
    in_a_worker = multiprocessing.parent_process() or "SUBMITIT_EXECUTOR" in os.environ
    if not started and (in_a_worker or not hasattr(sys.modules["__main__"], "__file__")):
        raise SettingError(
            "devices",
            "each further process runs the program again, so it must be a script or xfer-rec "
            "train: not a notebook, a prompt or a job of a parallel sweep.",
        )
    if (
        nodes > 1
        and not started
        and not os.environ.keys() >= {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"}
    ):
        raise SettingError(
            "num_nodes",
            "use torchrun, or set MASTER_ADDR, MASTER_PORT and NODE_RANK on each machine.",
        )
    logging.getLogger("lightning_fabric.utilities").setLevel(logging.WARNING)  # its banner
    try:
        strategy = DDPStrategy(timeout=_LONGEST_WAIT)
        Fabric(accelerator=kind, strategy=strategy, devices=devices, num_nodes=nodes).launch()
    except (ValueError, RuntimeError) as error:
        raise InputError(f"The processes could not start: {error}") from None
