"""The sizes and the paths of the speed benchmark's input files."""

from pathlib import Path
from typing import NamedTuple

MEGAPIXELS = (2, 24, 100)
CROWD_FACE_COUNT = 30
BATCH_SIZES = (10, 40)
IMAGE_COUNTS = (100, 10_000)
ANSWER_COUNTS = (10, 300)
TIMED_ANSWER_COUNT = 10  # These answers are centered on each of `ANSWER_COUNTS`.
CANVAS_SIZE = 1024


class Inputs(NamedTuple):
    """The directory of the generated inputs, and an empty directory for the outputs."""

    directory: Path
    output_directory: Path = Path()

    @property
    def head_path(self) -> Path:
        """A photo whose head fills the canvas, which is the renderer's worst case."""
        return self.directory / "head.png"

    @property
    def phone_photo_path(self) -> Path:
        """The 24 MP photo as a phone stores it: rotated by its EXIF tag, and in Display P3."""
        return self.directory / "phone.jpg"

    @property
    def crowd_path(self) -> Path:
        """A 7.5 MP photo of `CROWD_FACE_COUNT` faces."""
        return self.directory / "crowd.jpg"

    @property
    def resnet_path(self) -> Path:
        """The baseline's ONNX model, which is exported on first use."""
        return self.directory / "baseline.onnx"

    @property
    def detection_cases(self) -> dict[str, Path]:
        """The photos in which faces are detected, by description."""
        return {
            "1 face in 2 MP": self.get_photo_path(2),
            f"{CROWD_FACE_COUNT} faces in 7.5 MP": self.crowd_path,
        }

    def get_photo_path(self, megapixels: int) -> Path:
        """Return the portrait with one of the sizes in `MEGAPIXELS`."""
        return self.directory / f"{megapixels}.jpg"

    def get_batch_directory(self, photo_count: int) -> Path:
        """Return the directory of 24 MP photos for one of `BATCH_SIZES`."""
        return self.directory / f"batch-{photo_count}"

    def get_image_directory(self, image_count: int) -> Path:
        """Return the directory of 512² images to search, for one of `IMAGE_COUNTS`."""
        return self.directory / f"images-{image_count}"
