"""Exports a network to ONNX with half-precision weights, and checks it against PyTorch."""

import copy
import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from app.common.arrays import Array
from app.models.onnx_model import OnnxModel
from training.engine.errors import TrainingError

PARITY_TOLERANCE = 0.02  # relative to the largest output; half precision stays well inside it
MIN_HALVED_SIZE = 256  # smaller constants, such as scales and thresholds, keep full precision


def export_network(
    module: nn.Module, example: Mapping[str, Array], output_names: Sequence[str], path: Path
) -> float:
    """Write `module` to `path`, and return its largest relative difference from PyTorch.

    Args:
        module: A network that returns a tuple of tensors.
        example: One input for each argument, by name and without the batch axis.
        output_names: The name of each output.
        path: The ONNX file.

    Raises:
        TrainingError: If the difference on `example` exceeds PARITY_TOLERANCE.
    """
    module = copy.deepcopy(module).cpu().eval().requires_grad_(False)
    inputs = tuple(torch.from_numpy(array)[None] for array in example.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module, inputs, input_names=[*example], output_names=[*output_names], verbose=False
        )
    model = cast(torch.onnx.ONNXProgram, program).model_proto
    _halve_weights(model.graph)
    _remove_metadata(model.graph)
    onnx.save(model, path)

    difference = max(
        float(np.abs(expected[0].numpy() - actual).max() / (expected.abs().max().item() + 1e-6))
        for expected, actual in zip(module(*inputs), OnnxModel(path)(**example), strict=True)
    )
    if not difference <= PARITY_TOLERANCE:
        raise TrainingError(
            f"{path.name} differs from PyTorch by {difference:.1%}, and the limit is "
            f"{PARITY_TOLERANCE:.0%}"
        )
    return difference


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Store weights in half precision, cast to single on loading, in which CPUs compute."""
    for weights in graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT and np.prod(weights.dims) >= MIN_HALVED_SIZE:
            name = weights.name
            halved = numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(numpy_helper.from_array(halved, f"{name}.half"))
            node = helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, node)


def _remove_metadata(graph: onnx.GraphProto) -> None:
    """Remove the exporter's stack traces, which hold paths of the machine that trained."""
    for element in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del element.metadata_props[:]
