"""The protocol of all pipelines, and the function that trains any pipeline's stages."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import msgspec

from app.common.errors import InputError
from training.config.loader import AnyRecipe
from training.config.schema import Config
from training.engine.checkpoint import read_matching_checkpoint
from training.engine.distributed import get_rank, run_on_rank_zero_first
from training.engine.stage import StageSpec
from training.engine.time_budget import TimeBudget

DATA_HASH_KEY = "the hash of the training data"  # in resume settings, and so in error messages


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One network that a pipeline trains.

    Attributes:
        name: The name of the stage and of its checkpoint.
        train: Trains the network, or loads it if its checkpoint is complete, and stores it in the
            pipeline.
        step_count: The number of steps, unless a deadline shortens the schedule.
        resume_settings: The settings and data that must not change between two runs of the stage.
        cost_per_step: The weight of one step in the time budget, relative to the other stages.
        seed_offset: Added to the recipe's seed, so that two stages of one task differ.
        prerequisites: The names of all earlier stages whose results `train` uses.
    """

    name: str
    train: Callable[[StageSpec], None]
    step_count: int
    resume_settings: Mapping[str, Any]
    cost_per_step: float = 1
    seed_offset: int = 0
    prerequisites: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    """What a pipeline's export wrote.

    Attributes:
        output_directory: The directory of the exported models, if there are any.
        is_installable: Whether that directory is a pack that the application can open.
        summary: The held-out results as Markdown, without images.
        report_path: The full report, if there is one.
    """

    output_directory: Path | None
    is_installable: bool = True
    summary: str = ""
    report_path: Path | None = None


class Pipeline(Protocol):
    """A recipe with its validated data. Constructing one trains nothing."""

    @property
    def recipe(self) -> AnyRecipe:
        """The resolved recipe."""

    @property
    def run_directory(self) -> Path:
        """The directory of the checkpoints, curves, samples and reports."""

    @property
    def stages(self) -> Sequence[Stage]:
        """The stages, in training order."""

    def validate_output_directory(self, output_directory: Path) -> None:
        """Raise an error if `export_pack` would replace anything but an earlier export."""

    def export_pack(self, output_directory: Path, command: str) -> ExportResult:
        """Export the trained stages. `command` is the command line that the model card quotes."""


def train_stages(
    pipeline: Pipeline, deadline: float = math.inf, names: Collection[str] | None = None
) -> None:
    """Train a pipeline's stages in order, each resuming from its checkpoint.

    Every checkpoint is compared with its stage's settings first, so a mismatch costs no training.

    Args:
        pipeline: The pipeline, which holds the trained networks afterwards.
        deadline: The `time.monotonic` value by which the run must end, export included.
        names: The stages to train, together with their prerequisites. The default is all.
    """
    stages = _select_stages(pipeline.stages, names)
    with run_on_rank_zero_first():
        pipeline.run_directory.mkdir(parents=True, exist_ok=True)
    for stage in stages:
        if (path := get_checkpoint_path(pipeline, stage.name)).exists():
            read_matching_checkpoint(path, stage.resume_settings)
    time_budget = TimeBudget(deadline)
    costs = [stage.cost_per_step * stage.step_count for stage in stages]
    for index, stage in enumerate(stages):
        spec = StageSpec(
            checkpoint_path=get_checkpoint_path(pipeline, stage.name),
            step_count=stage.step_count,
            seed=pipeline.recipe.seed + stage.seed_offset,
            title=f"{index + 1}/{len(stages)} {stage.name}",
            deadline=time_budget.compute_stage_deadline(costs[index:]),
            resume_settings=stage.resume_settings,
            recipe=msgspec.to_builtins(pipeline.recipe),
        )
        stage.train(spec)


def get_checkpoint_path(pipeline: Pipeline, stage_name: str) -> Path:
    """Return the path of a stage's checkpoint."""
    return pipeline.run_directory / f"{stage_name}.pt"


def delete_checkpoints(pipeline: Pipeline) -> None:
    """Delete the checkpoints of all stages. Every rank must call it."""
    with run_on_rank_zero_first():
        if get_rank() == 0:
            for path in pipeline.run_directory.glob("*.pt"):
                path.unlink()


def extract_settings(config: Config, *, exclude: Collection[str]) -> dict[str, Any]:
    """Return a recipe's table by its TOML keys, without the keys that may change on resuming."""
    return {key: value for key, value in msgspec.to_builtins(config).items() if key not in exclude}


def _select_stages(stages: Sequence[Stage], names: Collection[str] | None) -> list[Stage]:
    if names is None:
        return [*stages]
    stages_by_name = {stage.name: stage for stage in stages}
    selected_names = set(names)
    for name in names:
        if name not in stages_by_name:
            raise InputError(
                f"The recipe has no stage {name!r}: its stages are {', '.join(stages_by_name)}"
            )
        selected_names.update(stages_by_name[name].prerequisites)
    return [stage for stage in stages if stage.name in selected_names]
