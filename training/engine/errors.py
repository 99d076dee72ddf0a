"""The errors that end a training run."""

from app.common.errors import FacedialError


class TrainingError(FacedialError):
    """Training produced no usable model."""


class DivergenceError(TrainingError):
    """A loss or a gradient norm became too large, or is not a number."""


class CheckpointError(TrainingError):
    """A checkpoint is damaged, or does not match the run that would resume from it."""


class ChanceAccuracyError(TrainingError):
    """A model predicts held-out answers no better than guessing could."""
