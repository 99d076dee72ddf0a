"""Convert dlib's face recognition network to ONNX.

    pip install dlib-bin face-recognition-models onnx onnxruntime
    python tools/convert_recognition_model.py exported_models/people

dlib exports no ONNX, and its Python binding exposes no weights, so they are read from its
serialization format. The network is a ResNet with 29 convolutions.
"""

import argparse
import io
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import dlib
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from PIL import Image

WEIGHTS_PATH = "face_recognition_models/models/dlib_face_recognition_resnet_model_v1.dat"
SAMPLE_PHOTO_PATH = Path(__file__).parents[1] / "resources" / "sample.jpg"
SAMPLE_FACE_BOX = (0.3, 0.05, 0.6, 0.35)  # left, top, right and bottom, as fractions of the photo
INPUT_SIZE = 150
EMBEDDING_SIZE = 128
MEAN_RGB = (122.782, 117.001, 104.298)
# The number of residual blocks in each stage. Each stage but the first begins with stride 2.
STAGE_BLOCK_COUNTS = (3, 4, 3, 3, 1)
MAX_CONVERSION_DISTANCE = 0.03  # from the original embedding; rounding the weights causes 0.02
# A layer starts with its name, as a string with a length prefix.
LAYER_NAME_PATTERN = re.compile(rb"\x01\x05con_4|\x01\x07affine_|\x01\x04fc_2")


def read_integer(stream: io.BytesIO) -> int:
    """Read a non-negative integer: a byte count, then that many little-endian bytes."""
    return int.from_bytes(stream.read(stream.read(1)[0]), "little")


def read_tensor(stream: io.BytesIO) -> np.ndarray:
    """Read a version, four dimensions and the float32 values, and return the values flat."""
    _, *shape = (read_integer(stream) for _ in range(5))
    return np.frombuffer(stream.read(4 * int(np.prod(shape))), "<f4")


def iterate_layers(data: bytes) -> Iterator[io.BytesIO]:
    """Yield a stream at the parameters of each layer that has some, from input to output."""
    stream = io.BytesIO(data)
    while match := LAYER_NAME_PATTERN.search(data, stream.tell()):
        stream.seek(match.end())
        yield stream


class GraphBuilder:
    """Builds the ONNX graph while it reads the layers of the serialized network `data`."""

    def __init__(self, data: bytes) -> None:
        self.layers = iterate_layers(data)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add_node(self, operator_name: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Add a node whose inputs are names or constants, and return the name of its output."""
        input_names = []
        for value in inputs:
            if isinstance(value, str):
                input_names.append(value)
            else:
                input_names.append(f"c{len(self.constants)}")
                self.constants.append(numpy_helper.from_array(value, input_names[-1]))
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator_name, input_names, [name], **attributes))
        return name

    def add_convolution(self, x: str) -> tuple[str, int]:
        """Add the next convolution and affine layer, fused. Return its name and channel count."""
        stream = next(self.layers)
        parameters = read_tensor(stream)
        count, height, width, stride, _, padding, _ = (read_integer(stream) for _ in range(7))
        gamma, beta = read_tensor(next(self.layers)).reshape(2, count)
        kernel = parameters[:-count].reshape(count, -1, height, width)
        # 8-bit weights quarter the file. ONNX Runtime folds them into floats when it loads it.
        step = np.maximum(np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / 127, 1e-12)
        levels = np.rint(kernel / step).astype(np.int8)
        float_levels = self.add_node("Cast", levels, to=onnx.TensorProto.FLOAT)
        weights = self.add_node("Mul", float_levels, step * gamma.reshape(step.shape))
        bias = parameters[-count:] * gamma + beta
        output = self.add_node("Conv", x, weights, bias, strides=[stride] * 2, pads=[padding] * 4)
        return output, count

    def add_padding(self, x: str, *, channel_count: int = 0, pixel_count: int = 0) -> str:
        """Append zero channels, rows and columns, as dlib does to add tensors of unequal shape."""
        pads = np.array([0, 0, 0, 0, 0, channel_count, pixel_count, pixel_count], np.int64)
        return self.add_node("Pad", x, pads)

    def add_network(self, image: str) -> str:
        """Add every layer, and return the name of the embedding. `image` is RGB from 0 to 1."""
        mean = np.array(MEAN_RGB, np.float32).reshape(3, 1, 1)
        x = self.add_node("Mul", self.add_node("Sub", image, mean / 255), np.array(255 / 256, "f4"))
        x, channel_count = self.add_convolution(x)
        x = self.add_node("MaxPool", self.add_node("Relu", x), kernel_shape=[3, 3], strides=[2, 2])
        size = 35
        for stage_index, block_count in enumerate(STAGE_BLOCK_COUNTS):
            for block_index in range(block_count):
                residual, _ = self.add_convolution(x)
                residual, output_count = self.add_convolution(self.add_node("Relu", residual))
                if stage_index and not block_index:
                    x = self.add_node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
                    x = self.add_padding(x, channel_count=output_count - channel_count)
                    residual = self.add_padding(residual, pixel_count=1 - size % 2)
                    size //= 2
                x = self.add_node("Relu", self.add_node("Add", x, residual))
                channel_count = output_count
        x = self.add_node("Flatten", self.add_node("GlobalAveragePool", x))
        stream = next(self.layers)
        output_count = read_integer(stream)
        input_count = read_integer(stream)
        return self.add_node("MatMul", x, read_tensor(stream).reshape(input_count, output_count))


def convert_model(weights_path: Path) -> onnx.ModelProto:
    """Return the network in the dlib file at `weights_path`."""
    builder = GraphBuilder(weights_path.read_bytes())
    output_name = builder.add_network("image")
    float_type = onnx.TensorProto.FLOAT
    inputs = [helper.make_tensor_value_info("image", float_type, (1, 3, INPUT_SIZE, INPUT_SIZE))]
    outputs = [helper.make_tensor_value_info(output_name, float_type, (1, EMBEDDING_SIZE))]
    return helper.make_model_gen_version(
        helper.make_graph(builder.nodes, "recognition", inputs, outputs, builder.constants),
        opset_imports=[helper.make_opsetid("", 18)],
    )


def measure_conversion_distance(model: onnx.ModelProto, weights_path: Path) -> float:
    """Return the distance between the embeddings that `model` and dlib give the sample face."""
    photo = Image.open(SAMPLE_PHOTO_PATH).convert("RGB")
    left, top, right, bottom = np.multiply(SAMPLE_FACE_BOX, photo.size * 2)
    crop = np.array(photo.resize((INPUT_SIZE, INPUT_SIZE), box=(left, top, right, bottom)))
    expected = dlib.face_recognition_model_v1(str(weights_path)).compute_face_descriptor(crop)
    image = crop.transpose(2, 0, 1)[None].astype(np.float32) / 255
    [actual] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"image": image})
    return float(np.linalg.norm(actual[0] - np.array(expected)))


def main() -> None:
    """Write the ONNX model and its license to the output directory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    output_directory = parser.parse_args().output_directory
    distribution = metadata.distribution("face-recognition-models")
    weights_path = Path(str(distribution.locate_file(WEIGHTS_PATH)))
    model = convert_model(weights_path)
    distance = measure_conversion_distance(model, weights_path)
    if distance > MAX_CONVERSION_DISTANCE:
        raise SystemExit(f"The embeddings differ by {distance:.4f}, over {MAX_CONVERSION_DISTANCE}")
    output_directory.mkdir(exist_ok=True)
    onnx.save(model, output_directory / "recognition.onnx")
    (output_directory / "LICENSE.txt").write_text(distribution.read_text("licenses/LICENSE") or "")
    print(f"recognition.onnx is within {distance:.4f} of the original")


if __name__ == "__main__":
    main()
