"""Versioned checkpoints that hold their configuration and load strictly.

A checkpoint is a `torch.save` file of tensors and plain values, with the keys `version`,
`completed_steps`, `recipe`, `resume_settings` and `state`.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import msgspec
import torch

from app.common.errors import format_exception_summary
from app.common.filesystem import write_atomically
from training.engine.errors import CheckpointError
from training.engine.stage import StageSpec

CHECKPOINT_VERSION = 1
RESTART_HINT = "pass --fresh to delete the checkpoints"


class Stateful(Protocol):
    """An object that a checkpoint can hold, such as a module or an optimizer."""

    def state_dict(self) -> dict[str, Any]:
        """Return the state as tensors and plain values."""

    def load_state_dict(self, state: dict[str, Any], /) -> Any:
        """Restore a state that `state_dict` returned."""


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Read a checkpoint onto the CPU. A file that holds code is rejected without running it.

    Raises:
        CheckpointError: If the file is damaged, or has another version.
    """
    try:
        checkpoint = dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # a damaged pickle can raise nearly any type
        raise CheckpointError(
            f"{path} is damaged, or holds more than weights: {RESTART_HINT}."
        ) from error
    version = checkpoint.get("version", 0)
    if version != CHECKPOINT_VERSION:
        raise CheckpointError(
            f"{path} has checkpoint version {version}, but this release reads version "
            f"{CHECKPOINT_VERSION}. Finish the run with the release that wrote it, or "
            f"{RESTART_HINT}."
        )
    return checkpoint


def read_completed_steps(path: Path) -> int:
    """Return the number of steps that the checkpoint at `path` was trained for."""
    return int(read_checkpoint(path)["completed_steps"])


def save_checkpoint(spec: StageSpec, objects: Mapping[str, Stateful], completed_steps: int) -> None:
    """Replace the stage's checkpoint atomically."""
    checkpoint = {
        "version": CHECKPOINT_VERSION,
        "completed_steps": completed_steps,
        "recipe": _convert_to_plain_values(spec.recipe),
        "resume_settings": _convert_to_plain_values(spec.resume_settings),
        "state": {name: stateful.state_dict() for name, stateful in objects.items()},
    }
    spec.checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
    with (
        write_atomically(spec.checkpoint_path) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        torch.save(checkpoint, file)


def read_matching_checkpoint(path: Path, resume_settings: Mapping[str, Any]) -> dict[str, Any]:
    """Read a checkpoint that was trained with `resume_settings`.

    Raises:
        CheckpointError: If any setting differs. The message names its key and both values.
    """
    checkpoint = read_checkpoint(path)
    current = dict(_flatten_settings(_convert_to_plain_values(resume_settings)))
    stored = dict(_flatten_settings(checkpoint["resume_settings"]))
    differences = [
        f"{key} is {current.get(key, 'unset')}, but the checkpoint was trained with "
        f"{stored.get(key, 'it unset')}"
        for key in current | stored
        if current.get(key) != stored.get(key)
    ]
    if differences:
        raise CheckpointError(
            f"Cannot resume from {path}: {'; '.join(differences)}. Undo the change, or "
            f"{RESTART_HINT}."
        )
    return checkpoint


def restore_checkpoint(spec: StageSpec, objects: Mapping[str, Stateful]) -> int:
    """Load the stage's checkpoint into `objects`, and return its number of completed steps.

    Raises:
        CheckpointError: If a setting, an object's key, or a tensor's name or shape differs.
    """
    path = spec.checkpoint_path
    checkpoint = read_matching_checkpoint(path, spec.resume_settings)
    state = checkpoint["state"]
    if state.keys() != objects.keys():
        raise CheckpointError(
            f"Cannot resume from {path}: it holds {sorted(state)}, but the task needs "
            f"{sorted(objects)}. To start again, {RESTART_HINT}."
        )
    for name, stateful in objects.items():
        try:
            stateful.load_state_dict(state[name])
        except (RuntimeError, KeyError, ValueError) as error:
            details = " ".join(str(error).split()) or format_exception_summary(error)
            raise CheckpointError(
                f"Cannot resume from {path}: {name} does not match the recipe ({details:.300}). "
                f"To start again, {RESTART_HINT}."
            ) from error
    return int(checkpoint["completed_steps"])


def _convert_to_plain_values(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Convert structs to dictionaries under their recipe keys, and tuples to lists."""
    return msgspec.json.decode(msgspec.json.encode(dict(settings)))


def _flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of nested dictionaries with its dotted key."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
