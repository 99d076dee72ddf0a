"""Score slider packs through the application's own pipeline."""

import argparse
from pathlib import Path

from app.common.errors import InputError
from training.cli.options import add_recipe_options
from training.config.loader import load_recipe
from training.config.portrait import PortraitRecipe
from training.config.schema import SliderRecipe

USAGE_EXAMPLES = {"evaluate --data DATA": "score packs, and draw contact sheets"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `evaluate`."""
    parser.add_argument(
        "recipes", nargs="*", metavar="RECIPE", help="(default: each shipped slider's)"
    )
    parser.add_argument(
        "--pack",
        type=Path,
        help="score this pack, not the shipped one of that name; for portrait, the packs' parent",
    )
    add_recipe_options(parser)


def run_command(arguments: argparse.Namespace) -> None:
    """Print each pack's results. An evaluator is trained unless `--runs` already holds one."""
    if not arguments.data:
        raise InputError("Give --data, the directory that holds the datasets")
    if arguments.pack and len(arguments.recipes) != 1:
        raise InputError(f"--pack needs exactly one RECIPE, but got {len(arguments.recipes)}")

    from app.common.paths import SHIPPED_MODEL_DIRECTORY
    from app.models.manifest import FILE_NAME
    from training.pipelines.portrait import PortraitPipeline
    from training.pipelines.slider import SliderPipeline

    shipped_manifests = sorted(SHIPPED_MODEL_DIRECTORY.glob(f"*/{FILE_NAME}"))
    for name in arguments.recipes or [path.parent.name for path in shipped_manifests]:
        recipe = load_recipe(name, arguments.overrides)
        if isinstance(recipe, PortraitRecipe):
            portrait_pipeline = PortraitPipeline(recipe, arguments.data, arguments.runs)
            summary, report_path = portrait_pipeline.evaluate_packs(
                arguments.pack or SHIPPED_MODEL_DIRECTORY
            )
            print(f"{summary}\n\nWith images: {report_path}")
            continue
        if not isinstance(recipe, SliderRecipe):
            raise InputError(f"{name} is not a slider's recipe")
        pipeline = SliderPipeline(recipe, arguments.data, arguments.runs)
        summary, report_path = pipeline.evaluate_pack(
            arguments.pack or SHIPPED_MODEL_DIRECTORY / recipe.name
        )
        print(f"## {recipe.attribute.title}\n\n{summary}\n\nWith images: {report_path}")
