"""The pipeline of a search pack: the relative encoder, and the VAE around it."""

from pathlib import Path
from typing import Any

import numpy as np

from app.common.filesystem import compute_hash
from app.models import search_pack
from training.config.schema import SearchRecipe
from training.data.search_dataset import load_search_datasets
from training.data.triplet_sampling import create_triplet_sampler
from training.engine.checkpoint import read_completed_steps
from training.engine.stage import StageSpec
from training.export.pack_directory import validate_pack_directory
from training.export.search_pack import SearchPackExporter
from training.models.vae import RelativeEncoder, VaeDecoderModel
from training.pipelines.base import (
    DATA_HASH_KEY,
    ExportResult,
    Stage,
    extract_settings,
    get_checkpoint_path,
)
from training.pipelines.chance_test import require_above_chance
from training.tasks.vae import train_relative_encoder, train_vae


class SearchPipeline:
    """A search recipe with its data, and the networks that `train_stages` has trained so far.

    Attributes:
        datasets: The recipe's datasets. The first has the triplets.
        triplet_sampler: The source of triplets, if the recipe has one.
        encoder: Set by the stage "encoder" if there is one, and otherwise by the stage "vae".
        decoder_model: The encoder of z and the decoder, set by the stage "vae".
    """

    encoder: RelativeEncoder
    decoder_model: VaeDecoderModel

    def __init__(
        self, recipe: SearchRecipe, data_directory: Path, runs_directory: Path, name: str = ""
    ) -> None:
        self.recipe = recipe
        self.run_directory = runs_directory / (name or recipe.name)
        self.datasets = load_search_datasets(recipe, data_directory, runs_directory / "cache")
        self.triplet_sampler = create_triplet_sampler(self.datasets[0], recipe)
        self._has_encoder_stage = recipe.relative.step_count > 0

    @property
    def stages(self) -> list[Stage]:
        """The encoder, if it is trained first, and then the VAE."""
        recipe = self.recipe
        triplet_bytes = self.triplet_sampler.fingerprint if self.triplet_sampler else b""
        # A resumed run may change what only the export reads, and the length of the last stage.
        encoder_settings: dict[str, Any] = {
            "subject": {"kind": recipe.subject.kind, "size": recipe.subject.size},
            "relative": extract_settings(
                recipe.relative, exclude=["least_share", "significance_level"]
            ),
            "seed": recipe.seed,
            DATA_HASH_KEY: compute_hash([triplet_bytes]),
        }
        vae_table = extract_settings(recipe.vae, exclude=["steps", "z_spread"])
        encoder_stage = Stage(
            name="encoder",
            train=self._train_encoder,
            step_count=recipe.relative.step_count,
            resume_settings=encoder_settings,
        )
        vae_stage = Stage(
            name="vae",
            train=self._train_vae,
            step_count=recipe.vae.step_count,
            resume_settings={"vae": vae_table, **encoder_settings},
            prerequisites=("encoder",),
        )
        return [encoder_stage, vae_stage] if self._has_encoder_stage else [vae_stage]

    def validate_output_directory(self, output_directory: Path) -> None:
        """Raise an error unless the directory is missing, is empty, or holds a search pack."""
        validate_pack_directory(output_directory, search_pack.FILE_NAME)

    def create_exporter(self) -> SearchPackExporter:
        """Return the trained networks in the form that a pack holds."""
        return SearchPackExporter(
            self.recipe, self.encoder, self.decoder_model, self.datasets[0], self.triplet_sampler
        )

    def export_pack(self, output_directory: Path, command: str) -> ExportResult:
        """Write the pack, unless it predicts the user's held-out triplets only by chance."""
        exporter = self.create_exporter()
        config = self.recipe.relative
        if self.triplet_sampler and config.triplet_files and config.loss != "none":
            triplets = np.concatenate(
                [self.triplet_sampler.get_held_out_triplets(split) for split in ("val", "test")]
            )
            require_above_chance(
                round(exporter.compute_triplet_accuracy(triplets) * len(triplets)),
                len(triplets),
                significance_level=config.significance_level,
                table_name="relative",
            )
        completed_steps = read_completed_steps(get_checkpoint_path(self, "vae"))
        exporter.write_pack(output_directory, command, completed_steps)
        return ExportResult(output_directory=output_directory)

    def _train_encoder(self, spec: StageSpec) -> None:
        if self.triplet_sampler:  # the schema guarantees it wherever this stage exists
            self.encoder = train_relative_encoder(
                self.recipe, self.datasets[0], self.triplet_sampler, spec
            )

    def _train_vae(self, spec: StageSpec) -> None:
        frozen_encoder = self.encoder if self._has_encoder_stage else None
        self.encoder, self.decoder_model = train_vae(
            self.recipe, self.datasets, self.triplet_sampler, frozen_encoder, spec
        )
