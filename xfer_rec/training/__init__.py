"""The one LightningModule and DataModule, and the checkpoint format.

Nothing is imported here, so that reading a checkpoint does not load Lightning.
"""
