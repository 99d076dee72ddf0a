"""What `facedial strip` and `facedial animate` share."""

import argparse
from collections.abc import Callable

from app.cli.options import get_stated_values
from app.common.output_policy import validate_output_path
from app.editing.age_lock import apply_stated_age
from app.editing.detection import open_and_detect_faces
from app.editing.state import FULL_IMAGE_REGION, RegionId
from app.inference.model_set import ModelSet
from app.services.stored_edits import restore_edit


def export_sweep(arguments: argparse.Namespace, save_sweep: Callable[..., None]) -> None:
    """Save the sweep that `add_sweep_arguments` describes, on top of the sidecar's edit."""
    validate_output_path(arguments.output, [arguments.input], overwrite=arguments.overwrite)
    model_set = ModelSet(arguments.pack_directories)
    document = open_and_detect_faces(model_set, arguments.input, quick=arguments.face == 1)
    document, edit_state = restore_edit(model_set, document)
    edit_state = apply_stated_age(
        document, edit_state, arguments.face, get_stated_values(arguments)
    )
    full_image = document.full_image_analyzer
    region_id: RegionId
    if full_image and arguments.slider in full_image.packs:
        region_id = FULL_IMAGE_REGION
    else:
        region_id = document.resolve_face_number(arguments.face)
    save_sweep(
        document,
        edit_state,
        region_id,
        arguments.slider,
        arguments.output,
        arguments.values,
        overwrite=arguments.overwrite,
    )
    print(arguments.output)
