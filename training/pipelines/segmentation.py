"""The pipeline of the network that segments skin and hair."""

from pathlib import Path

from app.common.errors import InputError
from training.config.schema import SegmentationRecipe
from training.data.datasets import FaceDataset
from training.engine.stage import StageSpec
from training.export.segmenter import export_segmenter
from training.models.segmenter import Segmenter
from training.pipelines.base import ExportResult, Stage, extract_settings
from training.tasks.segmentation import train_segmenter


class SegmentationPipeline:
    """A segmentation recipe with its data.

    Attributes:
        image_counts: How many training images to take from each dataset.
        segmenter: Set by the only stage, "parts".
    """

    segmenter: Segmenter

    def __init__(
        self, recipe: SegmentationRecipe, data_directory: Path, runs_directory: Path, name: str = ""
    ) -> None:
        self.recipe = recipe
        self.run_directory = runs_directory / (name or recipe.name)
        self.image_counts = {
            FaceDataset(data_directory / dataset_name, runs_directory / "cache"): count
            for dataset_name, count in recipe.image_counts.items()
        }

    @property
    def stages(self) -> list[Stage]:
        """The segmenter's one stage."""
        stage = Stage(
            name="parts",
            train=self._train_segmenter,
            step_count=self.recipe.step_count,
            resume_settings=extract_settings(self.recipe, exclude=["steps"]),
        )
        return [stage]

    def validate_output_directory(self, output_directory: Path) -> None:
        """Accept any directory, because the export replaces only its own file there."""
        if output_directory.is_file():
            raise InputError(f"The output directory {output_directory} is a file")

    def export_pack(self, output_directory: Path, command: str) -> ExportResult:
        """Write the ONNX model. It is not a pack, and has no generated model card."""
        export_segmenter(self.segmenter, next(iter(self.image_counts)), output_directory)
        return ExportResult(output_directory=output_directory, is_installable=False)

    def _train_segmenter(self, spec: StageSpec) -> None:
        self.segmenter = train_segmenter(self.recipe, self.image_counts, spec)
