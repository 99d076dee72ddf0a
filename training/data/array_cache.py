"""Arrays on disk with one row per image, which a GPU keeps resident if they fit."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from app.common.arrays import Array, IndexArray
from app.common.filesystem import write_atomically
from training.engine.device import copy_to_device
from training.engine.image_ops import convert_to_network_input

MAX_IN_MEMORY_BYTES = 2**26
UPLOAD_CHUNK_ROWS = 256


class CachedArray:
    """A `.npy` file that is indexed by row.

    A file of up to `MAX_IN_MEMORY_BYTES` is read whole. A larger one is read row by row and is not
    memory-mapped, so that resident memory does not grow with the dataset.
    """

    def __init__(self, path: Path) -> None:
        mapped_array = np.load(path, mmap_mode="r")
        self.path = path
        self.shape: tuple[int, ...] = mapped_array.shape
        self.dtype = mapped_array.dtype
        self._data_offset = mapped_array.offset
        self._host_array: Array | None = None
        if mapped_array.nbytes <= MAX_IN_MEMORY_BYTES:
            self._host_array = np.array(mapped_array)
        self._device_tensors: dict[torch.device, Tensor | None] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: ArrayLike) -> Array:
        rows = np.asarray(rows)
        if self._host_array is not None:
            return self._host_array[rows]
        values = np.empty((rows.size, *self.shape[1:]), self.dtype)
        flat_values = values.reshape(rows.size, math.prod(self.shape[1:]))
        with self.path.open("rb", buffering=0) as file:
            for row, target in zip(rows.ravel().tolist(), flat_values, strict=True):
                file.seek(self._data_offset + row * target.nbytes)
                file.readinto(target.data)
        return values.reshape((*rows.shape, *self.shape[1:]))

    def gather_rows(self, rows: IndexArray, device: torch.device) -> Tensor:
        """Return `rows` as a tensor on `device`, without synchronizing with it.

        The first call for a GPU uploads the whole array if it takes less than half of the free
        memory. Later calls then copy only the indices.
        """
        if device.type == "cuda" and device not in self._device_tensors:
            byte_count = math.prod(self.shape) * self.dtype.itemsize
            free_bytes, _ = torch.cuda.mem_get_info(device)
            self._device_tensors[device] = None
            if 2 * byte_count < free_bytes:
                self._device_tensors[device] = self.load_tensor(device)
        resident_tensor = self._device_tensors.get(device)
        if resident_tensor is None:
            return copy_to_device(self[rows], device)
        return resident_tensor[copy_to_device(rows, device)]

    def load_tensor(self, device: torch.device) -> Tensor:
        """Return the whole array on `device`, for a task that draws its indices there."""
        tensor = torch.from_numpy(self[[0]]).new_empty(self.shape, device=device)
        for rows in split_into_chunks(np.arange(len(self)), UPLOAD_CHUNK_ROWS):
            tensor[rows[0] : rows[-1] + 1] = torch.from_numpy(self[rows])
        return tensor


class ConcatImageDataset:
    """Selected rows of one or more cached image arrays, indexed consecutively.

    Args:
        selections: Pairs of uint8 images of shape (n, h, w, c) and the rows to use of them.
    """

    def __init__(self, selections: Sequence[tuple[CachedArray, IndexArray]]) -> None:
        self._arrays = [array for array, _ in selections]
        self._rows = np.concatenate([rows for _, rows in selections])
        row_counts = [len(rows) for _, rows in selections]
        self._array_indices = np.repeat(range(len(selections)), row_counts)

    def __len__(self) -> int:
        return len(self._rows)

    def load_images(self, indices: IndexArray, device: torch.device) -> Tensor:
        """Return the images at `indices` as floats from 0 to 1, of shape (n, c, h, w)."""
        rows = self._rows[indices]
        array_indices = self._array_indices[indices]
        groups = [
            self._arrays[index].gather_rows(rows[array_indices == index], device)
            for index in np.unique(array_indices)
        ]
        if len(groups) == 1:
            return convert_to_network_input(groups[0])
        original_order = array_indices.argsort(kind="stable").argsort()
        return convert_to_network_input(torch.cat(groups)[copy_to_device(original_order, device)])


def split_into_chunks(rows: IndexArray, size: int) -> list[IndexArray]:
    """Split `rows` into consecutive arrays of at most `size` elements."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def write_cached_array(
    path: Path, row_count: int, chunks: Iterable[tuple[IndexArray, Array]]
) -> None:
    """Write a `.npy` file atomically, with only one chunk in memory at a time.

    Args:
        path: The file to write.
        row_count: The length of the array. Rows that are in no chunk hold zeros.
        chunks: At least one pair of row indices and their values.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        data_offset = 0
        for rows, values in chunks:
            if not data_offset:
                header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(values))
                header["shape"] = (row_count, *values.shape[1:])
                np.lib.format.write_array_header_1_0(file, header)
                data_offset = file.tell()
                file.truncate(data_offset + row_count * values[0].nbytes)
            for row, value in zip(rows.tolist(), values, strict=True):
                file.seek(data_offset + row * value.nbytes)
                file.write(value.tobytes())
