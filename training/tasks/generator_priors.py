"""Initializes a face generator's fixed buffers from its training faces."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch

from app.common.errors import InputError
from app.faces.face import Face
from training.data.edit_batches import BalancedSampler
from training.models.two_stage_generator import HeadGenerator, SkinGenerator
from training.tasks.crease_pattern import CanonicalSkin, fit_pattern, warp_to_average_face
from training.tasks.shape_template import fit_template

MAX_FRONTAL_YAW = 18  # degrees
MAX_FACE_COUNT = 4000  # of each dataset


def set_template(
    generator: HeadGenerator, samplers: Sequence[BalancedSampler], *, outline_only: bool
) -> None:
    """Fit the generator's initial warp to the landmarks of the samplers' faces."""
    faces = [
        _get_face(sampler, row) for sampler in samplers for row in sampler.rows[:MAX_FACE_COUNT]
    ]
    values = np.concatenate([sampler.values[:MAX_FACE_COUNT] for sampler in samplers])
    generator.template[:] = torch.from_numpy(fit_template(faces, values, outline_only=outline_only))


def set_pattern(generator: SkinGenerator, samplers: Sequence[BalancedSampler], count: int) -> None:
    """Fit the pattern to the `count` highest-rated faces, and set each step's weight of it."""
    faces = [
        (sampler.values[index], sampler, index)
        for sampler in samplers
        for index, row in enumerate(sampler.rows)
        if _get_face(sampler, row).yaw_degrees < MAX_FRONTAL_YAW
    ]
    faces.sort(key=lambda face: -face[0])
    groups = faces[:count], faces[len(faces) // 2 :][: 3 * count]
    if not all(groups):
        raise InputError(f"`skin.pattern_faces` = {count} needs faces that look at the camera")
    highest, ordinary = (
        [_load_canonical_skin(sampler, index) for _, sampler, index in group] for group in groups
    )
    # It grows evenly from the lowest quarter of the faces to those that it was taken from.
    low, high = faces[3 * len(faces) // 4][0], groups[0][-1][0]
    upward_weights = np.diff(np.interp(generator.knots, (low, high), (0, 1)))
    generator.pattern[:] = torch.from_numpy(fit_pattern(highest, ordinary))
    generator.pattern_weights[:] = torch.from_numpy(
        np.concatenate([upward_weights, 0 * upward_weights])
    )


def _get_face(sampler: BalancedSampler, row: int) -> Face:
    return cast("Face", sampler.dataset.get_region(row))


def _load_canonical_skin(sampler: BalancedSampler, index: int) -> CanonicalSkin:
    _, [guides], _ = sampler.load_inputs(np.array([index]), torch.device("cpu"))
    return warp_to_average_face(sampler.crops[sampler.rows[index]], guides.numpy())
