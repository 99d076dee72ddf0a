"""The table of pipelines, by the type of their recipe."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from training.config.loader import AnyRecipe
from training.config.portrait import PortraitRecipe
from training.config.schema import SearchRecipe, SegmentationRecipe, SliderRecipe
from training.pipelines.base import Pipeline
from training.pipelines.portrait import PortraitPipeline
from training.pipelines.search import SearchPipeline
from training.pipelines.segmentation import SegmentationPipeline
from training.pipelines.slider import SliderPipeline

PIPELINES: dict[type[AnyRecipe], Callable[[Any, Path, Path, str], Pipeline]] = {
    SliderRecipe: SliderPipeline,
    SearchRecipe: SearchPipeline,
    SegmentationRecipe: SegmentationPipeline,
    PortraitRecipe: PortraitPipeline,
}


def create_pipeline(
    recipe: AnyRecipe, data_directory: Path, runs_directory: Path, name: str = ""
) -> Pipeline:
    """Load and validate a recipe's data, and return its pipeline.

    Args:
        recipe: The resolved recipe.
        data_directory: The parent of the recipe's datasets.
        runs_directory: The parent of the run's directory and of the cache.
        name: The name of the run's directory. The default is the recipe's name.
    """
    return PIPELINES[type(recipe)](recipe, data_directory, runs_directory, name)
