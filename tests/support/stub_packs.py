"""Builders of small slider packs whose models return constants."""

import shutil

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support.paths import FIXTURE_DIRECTORY


def write_constant_model(path, input_shapes, **outputs):
    """Write an ONNX model. Each of `outputs` is a (shape, value) pair, without the batch axis."""
    nodes = []
    initializers = []
    for name, (shape, value) in outputs.items():
        initializers.append(numpy_helper.from_array(np.array([1, *shape]), f"{name}_shape"))
        fill = numpy_helper.from_array(np.array([value], np.float32))
        nodes.append(helper.make_node("ConstantOfShape", [f"{name}_shape"], [name], value=fill))
    input_specs = [_create_tensor_spec(name, shape) for name, shape in input_shapes.items()]
    output_specs = [_create_tensor_spec(name, shape) for name, (shape, _) in outputs.items()]
    graph = helper.make_graph(nodes, "constant", input_specs, output_specs, initializers)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, path)


def write_constant_rating_model(path):
    write_constant_model(path, {"image": (3, 128, 128)}, means=([32], 0), sigmas=([32], 1))


def create_format_1_pack(directory, name="age"):
    """Create a format 1 pack that rates every face 30 and brightens only its skin window."""
    shutil.copytree(FIXTURE_DIRECTORY / "pack-format-1", directory)
    replace_in_manifest(directory, '"age"', f'"{name}"')
    replace_in_manifest(directory, '"Age"', f'"{name.title()}"')
    write_constant_rating_model(directory / "rating.onnx")
    for stage_name, size, conditioning_size, field_count, value in (
        ("head", 160, 160, 5, 0),
        ("skin", 416, 104, 2, 0.3),
    ):
        input_shapes = {
            "image": (3, size, size),
            "guides": (6, conditioning_size, conditioning_size),
            "tone": (3,),
        }
        fields = (4, field_count, size, size), value
        write_constant_model(directory / f"{stage_name}.onnx", input_shapes, fields=fields)
    return directory


def replace_in_manifest(directory, old_text, new_text):
    path = directory / "manifest.json"
    text = path.read_text("utf-8")
    assert old_text in text
    path.write_text(text.replace(old_text, new_text), "utf-8")


def _create_tensor_spec(name, shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, *shape))
