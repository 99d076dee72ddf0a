"""The interface between a pack's generator networks and the rest of the application."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from app.inference.preprocessing import RegionInputs
from app.inference.rating import Rating
from app.models.onnx_model import OnnxModel
from app.rendering.fields import AttributeFields


class FieldGenerator(Protocol):
    """Generates the edit fields of one or more attributes.

    It is called at most once per region, on any thread. If a `ModelSet` maps several attribute
    names to one instance, that call serves all of them.
    """

    @property
    def models(self) -> Sequence[OnnxModel]:
        """The networks to preload."""

    @property
    def uses_segmentation(self) -> bool:
        """Whether it reads `RegionInputs.segmentation_maps`, whose network is then preloaded."""

    def generate_fields(
        self, inputs: RegionInputs, get_rating: Callable[[str], Rating]
    ) -> Mapping[str, AttributeFields]:
        """Return the step fields of each attribute by name.

        Args:
            inputs: The region's crops and maps.
            get_rating: Returns the region's cached rating for an attribute name.

        Raises:
            ModelError: If a network fails, or its output does not match the manifest.
        """
