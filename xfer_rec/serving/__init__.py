"""Answering from a checkpoint. Nothing here needs the parts, Lightning or Hydra."""

from xfer_rec.serving.server import Server

__all__ = ["Server"]
