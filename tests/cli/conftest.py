import shlex

import pytest

from xfer_rec.cli import main


@pytest.fixture
def cli(in_tmp, capsys):
    """Run a command that should succeed, and return what it printed."""

    def run(command, status=0):
        assert main(shlex.split(command)) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


@pytest.fixture
def files(in_tmp, frames):
    """The overrides that train quickly on the shop's two files."""
    frames["interactions"].to_csv("saves.csv", index=False)
    frames["item_text"].to_csv("items.csv", index=False)
    return (
        "data=files data.interactions=saves.csv data.item_text=items.csv trainer=cpu "
        "model.factors=12 model.sweeps=10 model.epochs=3"
    )
