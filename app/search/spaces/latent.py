"""The space of the images that a search pack's decoder generates."""

from typing import override

import numpy as np

from app.common.arrays import FloatArray, UInt8Image
from app.models.search_pack import SearchPack
from app.search.core.posterior import Posterior
from app.search.core.priors import GaussianPrior
from app.search.core.stimulus import Stimulus, StimulusBatch
from app.search.spaces.directory import DirectorySpace
from app.search.spaces.pack_space import PackSpace


class LatentSpace(PackSpace):
    """The relative features r of a search pack.

    Args:
        pack: The search pack.
        seed: The seed of the residual features z. They are drawn once, so that the two images of
            a pair differ only in r.
        real_space: Real images, of which the nearest is shown beside the estimate.
        real_pairs: Whether the questions show the images of `real_space`, as in the paper.
    """

    def __init__(
        self,
        pack: SearchPack,
        seed: int = 0,
        real_space: DirectorySpace | None = None,
        *,
        real_pairs: bool = False,
    ) -> None:
        super().__init__(pack)
        self.real_space = real_space
        self._question_space = real_space if real_pairs else None
        self._z = np.random.default_rng(seed).standard_normal(pack.manifest.z_size)
        self.prior = GaussianPrior(pack.manifest.mean, pack.manifest.covariance)
        self.sigma = np.array(pack.manifest.sigma)
        self.digest = (self._question_space or pack).digest
        if real_space:
            self.skipped_messages = real_space.skipped_messages

    @override
    def render_stimulus(self, stimulus: Stimulus) -> UInt8Image:
        if stimulus.picture and self.real_space:
            return self.real_space.render_stimulus(stimulus)
        return self.pack.decode_image(np.array(stimulus.point), self._z)

    @override
    def find_nearest_real(self, point: FloatArray) -> Stimulus | None:
        return self.real_space.find_stimulus(point) if self.real_space else None

    @override
    def draw_stimuli(self, count: int, rng: np.random.Generator) -> StimulusBatch:
        if self._question_space:
            return self._question_space.draw_stimuli(count, rng)
        return super().draw_stimuli(count, rng)

    @override
    def propose_pairs(
        self, posterior: Posterior, rng: np.random.Generator
    ) -> tuple[StimulusBatch, StimulusBatch]:
        if self._question_space:
            return self._question_space.propose_pairs(posterior, rng)
        return super().propose_pairs(posterior, rng)
