"""Train a model pack. Run the same command again to resume."""

import argparse
import math
import os
import shlex
import time
from pathlib import Path

from app.common.errors import InputError
from training.cli.options import PROGRAM, add_recipe_options
from training.config.loader import (
    AnyRecipe,
    RecipeTable,
    find_presets,
    get_template_path,
    load_recipe,
    read_variants,
)

USAGE_EXAMPLES = {
    "": "a three-minute demonstration, with no download",
    "DIRECTORY": "from your images, and the answers or labels there",
    "RECIPE --data DATA": "from a preset or a TOML file",
}
DEMO_IMAGE_COUNT = 480
DEMO_TIME_FRACTIONS = {"demo-slider": 0.7, "demo-search": 1}  # each of the time that is left


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of the default command."""
    variants = read_variants()
    parser.add_argument(
        "recipe",
        nargs="?",
        help=f"your directory, a TOML file, or one of {', '.join(find_presets())}",
    )
    add_recipe_options(parser)
    parser.add_argument("--out", type=Path, help="the pack's directory (default: RUNS/NAME/pack)")
    parser.add_argument(
        "--minutes",
        type=_parse_positive_float,
        default=math.inf,
        help="shorten the training, to end in about this time",
    )
    parser.add_argument(
        "--size", choices=["cpu", "gpu"], default="cpu", help="gpu trains longer and larger"
    )
    parser.add_argument(
        "--variant",
        dest="variants",
        action="append",
        default=[],
        choices=variants,
        metavar="NAME",
        help=f"one of PC-GAN's alternatives: {', '.join(variants)}",
    )
    parser.add_argument(
        "--only",
        metavar="STAGE",
        help="train one stage, such as rating, head or skin, and export nothing",
    )
    parser.add_argument(
        "--fresh", action="store_true", help="delete the run's checkpoints, and start again"
    )
    group = parser.add_argument_group("for your directory")
    group.add_argument(
        "--attribute", default="", metavar="NAME", help="what to learn, if there is a choice"
    )
    group.add_argument(
        "--answers",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="comparisons or triplets (default: those in the directory)",
    )
    group.add_argument(
        "--subject",
        choices=["faces", "pictures"],
        default="",
        help="align faces, or use images whole (default: by what a sample shows)",
    )


def run_command(arguments: argparse.Namespace) -> None:
    """Train from a recipe, from a user's directory, or for the demonstration."""
    deadline = time.monotonic() + 60 * arguments.minutes  # PyTorch's import counts too

    from app.models.providers import select_gpu
    from training.engine.distributed import get_local_rank, init_process_group

    select_gpu(get_local_rank())
    with init_process_group():
        if arguments.recipe is None:
            _run_demonstration(arguments, deadline)
            return
        source, data_directory = _resolve_recipe_source(arguments)
        recipe = load_recipe(source, arguments.overrides, arguments.variants, size=arguments.size)
        if pack_directory := _train_and_export(recipe, data_directory, arguments, deadline):
            print(f"Try it with: facedial --pack {_quote_path(pack_directory)}")
            print(f"Keep it with: facedial packs --install {_quote_path(pack_directory)}")


def _train_and_export(
    recipe: AnyRecipe, data_directory: Path, arguments: argparse.Namespace, deadline: float
) -> Path | None:
    """Return the pack's directory, if this process has written an installable pack."""
    from training.engine.distributed import disable_collectives, get_rank
    from training.pipelines.base import delete_checkpoints, train_stages
    from training.pipelines.registry import create_pipeline

    run_name = "-".join([recipe.name, *arguments.variants])
    pipeline = create_pipeline(recipe, data_directory, arguments.runs, run_name)
    output_directory = arguments.out or pipeline.run_directory / "pack"
    pipeline.validate_output_directory(output_directory)
    stage_names = [stage.name for stage in pipeline.stages]
    if arguments.only and arguments.only not in stage_names:  # before --fresh deletes anything
        raise InputError(
            f"--only is {arguments.only!r}, but the recipe's stages are {', '.join(stage_names)}"
        )
    if arguments.fresh:
        delete_checkpoints(pipeline)
    train_stages(pipeline, deadline, [arguments.only] if arguments.only else None)
    if arguments.only or get_rank() != 0:
        return None

    print("Exporting and scoring…")
    with disable_collectives():
        result = pipeline.export_pack(output_directory, _format_command(arguments))
    if result.report_path:
        print(f"\n{result.summary}\n\nThe report, with images: {result.report_path}")
    print(f"The curves: tensorboard --logdir {_quote_path(pipeline.run_directory / 'curves')}")
    if result.output_directory:
        print(f"Wrote {result.output_directory}")
    return result.output_directory if result.is_installable else None


def _resolve_recipe_source(arguments: argparse.Namespace) -> tuple[str | RecipeTable, Path]:
    """Return what `load_recipe` takes, and the directory that holds the recipe's datasets."""
    from training.pipelines.recipe_inference import infer_recipe

    name = arguments.recipe
    presets = find_presets()
    if Path(name).is_dir() and not (name in presets and arguments.data):
        directory = Path(os.path.abspath(name))
        if arguments.runs.resolve().is_relative_to(directory.resolve()):
            raise InputError(
                f"--runs {arguments.runs} is inside {directory}, so the run's sample images would "
                "join the dataset: choose a directory outside it"
            )
        table = infer_recipe(
            directory,
            attribute=arguments.attribute,
            answer_paths=arguments.answers,
            subject=arguments.subject,
        )
        return table, directory.parent
    if name not in presets and not Path(name).exists():
        raise InputError(f"{name} is not a directory, a file, or one of {', '.join(presets)}")
    if arguments.attribute or arguments.answers or arguments.subject:
        raise InputError(
            f"--attribute, --answers and --subject are for a directory, but {name} is a recipe"
        )
    if not arguments.data:
        raise InputError(f"The recipe {name} needs --data, the directory that holds its datasets")
    return name, arguments.data


def _run_demonstration(arguments: argparse.Namespace, deadline: float) -> None:
    from training.data.synthetic import write_fruit_dataset
    from training.engine.distributed import get_rank, run_on_rank_zero_first

    if any(
        [arguments.out, arguments.overrides, arguments.only, arguments.variants, arguments.data]
    ):
        raise InputError(
            "Name a directory or a recipe. The demonstration takes only --runs, --minutes and "
            "--fresh"
        )
    dataset_directory = arguments.runs / "drawn" / "fruit"
    print("A demonstration: a slider and a search space, from drawn fruit.")
    with run_on_rank_zero_first():
        write_fruit_dataset(dataset_directory, DEMO_IMAGE_COUNT)
    pack_options = []
    for template_name, time_fraction in DEMO_TIME_FRACTIONS.items():
        recipe = load_recipe(get_template_path(template_name))
        now = time.monotonic()
        pack_deadline = now + time_fraction * (deadline - now)
        if pack := _train_and_export(recipe, dataset_directory.parent, arguments, pack_deadline):
            pack_options.append(f"--pack {_quote_path(pack)}")
    if get_rank() == 0:
        image_argument = _quote_path(dataset_directory / "000.png")
        print(
            "\nNext, drag the Ripeness slider, or find a fruit on the Search page:\n\n"
            f"    facedial {' '.join(pack_options)} {image_argument}\n\n"
            "For an attribute of your own, answer pairs of your images on the Compare page, then:"
            f"\n\n    {PROGRAM} DIRECTORY"
        )


def _format_command(arguments: argparse.Namespace) -> str:
    """Return the command for the model card, which is shared and so names no local directory."""
    words = []
    if arguments.recipe:
        words.append(Path(arguments.recipe).name)
    if arguments.data:
        words += ["--data", "DATA"]
    if arguments.size == "gpu":
        words += ["--size", "gpu"]
    if arguments.attribute:
        words += ["--attribute", arguments.attribute]
    if arguments.subject:
        words += ["--subject", arguments.subject]
    for variant in arguments.variants:
        words += ["--variant", variant]
    for override in arguments.overrides:
        words += ["--set", override]
    return f"{PROGRAM} {shlex.join(words)}".strip()


def _quote_path(path: Path) -> str:
    return shlex.quote(path.as_posix())


def _parse_positive_float(text: str) -> float:
    number = float(text)
    if not number > 0:
        raise argparse.ArgumentTypeError(f"must be above 0, but is {text}")
    return number
