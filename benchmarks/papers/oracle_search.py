"""Reproduces Table 1 and Figures 2 and 3 of Helbling's "Oracle Guided Image Synthesis".

It trains the digit VAE with each objective, with and without noise, and searches in each as the
paper does: 20 trials of 30 queries about real test digits. Run it again to resume.
"""

import argparse
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from matplotlib.figure import Figure

from app.common.arrays import FloatArray
from app.models.search_pack import SearchPack, is_search_pack
from app.search.core.acquisition import SelectorName
from app.search.core.response_model import ResponseName
from app.search.core.simulation import Simulation, SimulationResult
from app.search.spaces.directory import DirectorySpace
from app.search.spaces.latent import LatentSpace
from app.services.exporting import export_image
from training.config.loader import load_recipe
from training.config.schema import SearchRecipe
from training.evaluation.tables import format_table
from training.export.search_pack import SearchMetrics
from training.pipelines.base import train_stages
from training.pipelines.search import SearchPipeline


class Objective(NamedTuple):
    """A triplet loss, with the paper's results without noise and with noise."""

    title: str
    paper_satisfied_percentages: tuple[float, float]
    paper_reconstruction_errors: tuple[float, float]


class Variant(NamedTuple):
    """A key of `OBJECTIVES`, and the noise of the triplets in standard deviations."""

    loss: str
    noise: float


OBJECTIVES = {
    "bayesian": Objective("Bayesian", (91.6, 82.3), (0.036, 0.048)),
    "traditional": Objective("Traditional", (89.8, 78.7), (0.037, 0.050)),
    "none": Objective("Unsupervised", (77.9, 76.9), (0.034, 0.034)),
}
PROGRAM = "python -m benchmarks.oracle_paper"
STEP_COUNT = 1200  # With more steps, the noisy runs overfit the noise.
TRIAL_COUNT = 20
PLOTTED_TRIAL_COUNT = 8
RESPONSE_NAMES = get_args(ResponseName)
SELECTOR_NAMES: tuple[SelectorName, ...] = ("random", "infogain")

type SearchResults = dict[tuple[Variant, ResponseName, SelectorName], list[SimulationResult]]


def train_variant(
    variant: Variant, data_directory: Path, runs_directory: Path
) -> tuple[SearchMetrics, LatentSpace]:
    """Train or load a VAE, and return its test metrics and a space that shows real test digits."""
    overrides = [
        f'relative.loss="{variant.loss}"',
        f"relative.noise={variant.noise}",
        f"vae.steps={STEP_COUNT}",
    ]
    recipe = load_recipe("digits", overrides)
    if not isinstance(recipe, SearchRecipe):
        raise TypeError(f"The preset 'digits' is a {type(recipe).__name__}, not a SearchRecipe")
    variant_directory = runs_directory / f"{variant.loss}-{variant.noise:g}"
    pipeline = SearchPipeline(recipe, data_directory, variant_directory)
    train_stages(pipeline)
    if not is_search_pack(pack_directory := pipeline.run_directory / "pack"):
        pipeline.export_pack(pack_directory, f"{PROGRAM} --data DATA")
    dataset = pipeline.datasets[0]
    digit_directory = runs_directory / "test-digits"
    for row in dataset.rows["test"]:
        if not (path := digit_directory / f"{row}.png").exists():
            export_image(dataset.images[row], path)
    pack = SearchPack(pack_directory)
    space = LatentSpace(pack, 0, DirectorySpace(pack, digit_directory), real_pairs=True)
    return pipeline.create_exporter().compute_metrics("test"), space


def compute_mean_errors(results: Sequence[SimulationResult]) -> FloatArray:
    """Return the mean metadata loss before any query, and after each."""
    return np.mean([result.errors for result in results], axis=0)


def format_table_1(metrics: Mapping[Variant, SearchMetrics]) -> str:
    """Return each variant's triplet accuracy and reconstruction error, beside the paper's."""
    rows = []
    for (loss, noise), measured in metrics.items():
        objective = OBJECTIVES[loss]
        paper_index = 1 if noise else 0
        rows.append(
            [
                objective.title,
                f"{noise:g}",
                f"{measured.triplet_accuracy:.1%}",
                f"{objective.paper_satisfied_percentages[paper_index]}%",
                f"{measured.absolute_error:.4f}",
                f"{measured.squared_error:.4f}",
                f"{objective.paper_reconstruction_errors[paper_index]:.3f}",
            ]
        )
    header = "Objective", "Noise", "Triplets satisfied", "Paper", "MAE", "MSE", "Paper"
    return format_table(header, rows)


def format_final_losses(results: SearchResults, variants: Sequence[Variant]) -> str:
    """Return the metadata loss before the first query, and after the last for each method."""
    methods = list(itertools.product(SELECTOR_NAMES, RESPONSE_NAMES))
    rows = []
    for variant in variants:
        curves = [
            compute_mean_errors(results[variant, response, selector])
            for selector, response in methods
        ]
        losses = (f"{loss:.3f}" for loss in (curves[0][0], *(curve[-1] for curve in curves)))
        rows.append([OBJECTIVES[variant.loss].title, f"{variant.noise:g}", *losses])
    return format_table(["Objective", "Noise", "Start", *map(", ".join, methods)], rows)


def plot_figure_2(results: Sequence[SimulationResult]) -> Figure:
    """Plot the decoded estimate, its nearest real digit and the target of the first trials."""
    figure = Figure((7, 2.9), layout="constrained")
    grid = figure.subplots(3, PLOTTED_TRIAL_COUNT, subplot_kw={"xticks": [], "yticks": []})
    for column, result in zip(grid.T, results, strict=False):
        space = result.search.space
        guess = result.search.guess
        nearest = space.find_nearest_real(np.array(guess.point))
        if nearest is None:
            raise ValueError("The space of `results` has no real images")
        for axes, stimulus in zip(column, (guess, nearest, result.target), strict=True):
            axes.imshow(space.show(stimulus)[..., 0], cmap="gray", vmin=0, vmax=255)
    for axes, label in zip(grid[:, 0], ("Decoded", "Nearest", "Target"), strict=True):
        axes.set_ylabel(label)
    return figure


def plot_figure_3(results: SearchResults, noise_levels: tuple[float, float]) -> Figure:
    """Plot the metadata loss against the number of queries, by noise level and response model."""
    figure = Figure((8, 5.6), layout="constrained")
    grid = figure.subplots(2, 2, sharex=True, sharey=True)
    conditions = itertools.product(noise_levels, RESPONSE_NAMES)
    for axes, (noise, response) in zip(grid.flat, conditions, strict=True):
        for index, (loss, objective) in enumerate(OBJECTIVES.items()):
            random_curve, infogain_curve = (
                compute_mean_errors(results[Variant(loss, noise), response, selector])
                for selector in SELECTOR_NAMES
            )
            axes.plot(random_curve, "-", color=f"C{index}", label=objective.title)
            axes.plot(infogain_curve, ":", color=f"C{index}")
        title = f"{response.title()} response, noise {noise:g}"
        axes.set(title=title, xlabel="Queries", ylabel="Metadata loss")
        axes.label_outer()
    grid[0, 0].set_ylim(bottom=0)
    legend_title = "Solid: random pairs\nDotted: information gain"
    grid[1, 0].legend(title=legend_title, frameon=False, loc="lower left")
    return figure


def main() -> None:
    """Print the two tables, and save the two figures in the runs directory."""
    parser = argparse.ArgumentParser(PROGRAM, description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the parent of mnist/")
    parser.add_argument("--runs", type=Path, default=Path("runs/oracle-paper"))
    parser.add_argument(
        "--noise", type=float, default=4, help="in standard deviations of the metadata"
    )
    arguments = parser.parse_args()
    noise_levels = 0.0, arguments.noise
    variants = [Variant(loss, noise) for noise in noise_levels for loss in OBJECTIVES]
    metrics = {}
    results: SearchResults = {}
    for variant in variants:
        metrics[variant], space = train_variant(variant, arguments.data, arguments.runs)
        for response, selector in itertools.product(RESPONSE_NAMES, SELECTOR_NAMES):
            simulation = Simulation(space, response=response, selector=selector)
            results[variant, response, selector] = [*map(simulation.run_trial, range(TRIAL_COUNT))]
    print(format_table_1(metrics), format_final_losses(results, variants), sep="\n\n")
    plotted_results = results[Variant("bayesian", arguments.noise), "bayesian", "random"]
    plot_figure_2(plotted_results).savefig(arguments.runs / "figure-2.png")
    plot_figure_3(results, noise_levels).savefig(arguments.runs / "figure-3.png")
    print(f"\nFigures 2 and 3 are in {arguments.runs}")
