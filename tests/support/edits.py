"""Builders and measurements for tests of edits."""

import numpy as np
from hypothesis import settings
from PIL import Image

from app.editing.composition import create_render_request, render_photo
from app.editing.detection import open_and_detect_faces
from app.editing.state import EditState, SliderState
from app.rendering.preview import PreviewRenderer

OLDER_SLIDERS = {"age": SliderState(40, 70)}
OLDER_STATE = EditState({0: OLDER_SLIDERS})
SEEDED_SETTINGS = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def open_image(model_set, image, path):
    """Save the Pillow `image` to `path`, and return its document with the faces detected."""
    image.save(path)
    return open_and_detect_faces(model_set, path)


def open_on_noise_background(model_set, image, path):
    """Return the document of `image` pasted at (300, 150) on 1100 x 900 pixels of gray noise."""
    noise = np.random.default_rng(0).normal(128, 40, (900, 1100)).clip(0, 255).astype(np.uint8)
    canvas = Image.fromarray(noise).convert("RGB")
    canvas.paste(image, (300, 150))
    return open_image(model_set, canvas, path)


def compute_pixel_change(document, edit_state):
    """Return each pixel's largest absolute change in any channel, shape (height, width)."""
    edited = render_photo(document, edit_state).pixels
    return np.abs(edited.astype(int) - document.photo.pixels).max(axis=2)


def render_preview(document, edit_state, view, dragged_slider=None, renderer=None):
    """Return one preview frame, from a new renderer unless `renderer` is given."""
    renderer = renderer or PreviewRenderer(document.photo, document.regions)
    return renderer.render_frame(create_render_request(document, edit_state, view, dragged_slider))
