"""The one DataModule."""

from functools import cached_property

import pytorch_lightning as pl
import torch

from xfer_rec.data.dataset import Dataset
from xfer_rec.inputs import input_name, inputs_of, pairs_of
from xfer_rec.training.checkpoint import ServedDomain


class TransferData(pl.LightningDataModule):
    """A ``Dataset`` as tensors on the training device.

    The parts hold the inputs whole and the solvers batch their own rows, so an epoch is one batch.
    """

    def __init__(self, data: Dataset, device: torch.device) -> None:
        super().__init__()
        self.data, self.inputs = data, inputs_of(data, device)

    def train_dataloader(self) -> range:
        return range(1)

    @cached_property
    def fingerprint(self) -> str:
        return self.data.fingerprint()

    @cached_property
    def domains(self) -> dict[str, ServedDomain]:
        """Seen pairs include the ratings below the threshold."""
        cpu = torch.device("cpu")
        return {
            name: ServedDomain(
                domain.users, domain.items, pairs_of(domain.feedback, self.data.shape, cpu)
            )
            for name, domain in self.data.domains.items()
        }

    def served_domains(self, used_inputs: set[str]) -> dict[str, ServedDomain]:
        return {
            name: found for name, found in self.domains.items() if input_name(name) in used_inputs
        }
