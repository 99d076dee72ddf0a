"""The description of one training stage, as a pipeline hands it to the trainer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from training.engine.device import select_device


@dataclass(frozen=True, kw_only=True)
class StageSpec:
    """Where and for how long one task is trained.

    Attributes:
        checkpoint_path: The stage's checkpoint. Curves and samples are written beside it.
        step_count: The total number of steps, including those of the checkpoint.
        seed: Together with a step's index and the rank, it seeds that step.
        title: The label of the progress bar.
        deadline: The `time.monotonic` value by which the stage must end.
        device: The device that holds the models and the batches.
        resume_settings: Nested plain values that must equal the checkpoint's for a run to resume.
        recipe: The whole resolved recipe as plain values, which is stored in the checkpoint.
    """

    checkpoint_path: Path
    step_count: int
    seed: int = 0
    title: str = ""
    deadline: float = math.inf
    device: torch.device = field(default_factory=select_device)
    resume_settings: Mapping[str, Any] = field(default_factory=dict)
    recipe: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The stage's name, such as "rating"."""
        return self.checkpoint_path.stem

    @property
    def is_resumed(self) -> bool:
        """Whether a checkpoint exists, in which case initial weights need not be fetched."""
        return self.checkpoint_path.exists()
