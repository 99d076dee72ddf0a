"""Dataset readers, array caches and augmentation."""

import numpy as np
import pytest
import torch
from scipy.io import savemat

from app.common.errors import FacedialError, FileFormatError, InputError
from training.config.loader import load_recipe
from training.data import array_cache, augmentation
from training.data.array_cache import CachedArray, ConcatImageDataset, write_cached_array
from training.data.dataset_readers import SCUT_LIST_DIRECTORY, read_dataset_table
from training.data.datasets import assign_validation_split
from training.data.mnist import MnistDataset
from training.data.search_dataset import load_search_datasets

CPU = torch.device("cpu")


def write_files(directory, texts_by_name):
    for name, text in texts_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8", newline="")


def read_columns(directory, *columns, **options):
    table = read_dataset_table(directory, **options)
    return [*zip(*map(table.get_texts, columns), strict=True)]


def read_labels(directory, text):
    write_files(directory, {"labels.csv": text})
    table = read_dataset_table(directory)
    return table.get_texts("image"), table.parse_numbers("age").tolist(), table.parse_splits()


def create_cached_array(path, values):
    write_cached_array(path, len(values), [(np.arange(len(values)), values)])
    return CachedArray(path)


@pytest.mark.parametrize(
    "text",
    [
        "image,age,split\na.jpg,30.5,train\nb.jpg,7,test\n",
        "\ufeffImage;AGE;Split\r\na.jpg;30,5;Train\r\n;;\r\nb.jpg;7;TEST",
        "My faces\n\nimage\tage\tsplit\na.jpg\t30.5\t\n\nb.jpg\t7\ttest\n",
        'age, image, split\n30.5, "a.jpg", train\n7, b.jpg, test\n',
    ],
)
def test_labels_file_dialects_give_the_same_table(tmp_path, text):
    assert read_labels(tmp_path, text) == (["a.jpg", "b.jpg"], [30.5, 7], ["train", "test"])


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("file,age\na.jpg,3", "'image'"),
        ("image,years\na.jpg,3", "'age'"),
        ("image,age\na.jpg,3\nb.jpg,old", "line 3: .*'age'.*'old'"),
        ("image,age\na.jpg,30,5", "line 2: .*cells"),
        ("image;age\na.jpg;1,500", "thousands"),
        ("image,age,Age\na.jpg,3,4", "two columns"),
        ("image,age,split\na.jpg,3,tset", "'tset'"),
    ],
)
def test_ambiguous_labels_file_names_the_cause(tmp_path, text, expected_text):
    with pytest.raises(FacedialError, match=expected_text):
        read_labels(tmp_path, text)


def test_utkface_labels_come_from_file_names(tmp_path):
    names = "26_1_2_20170116180242738.jpg.chip.jpg", "39_1_20170116174525125.jpg.chip.jpg"
    write_files(tmp_path, dict.fromkeys(names, ""))
    expected_rows = [("26", "female", "asian"), ("39", "", "")]
    assert read_columns(tmp_path, "age", "gender", "group") == expected_rows


def test_scut_is_read_as_published(tmp_path):
    lists = {"train.txt": "AF1.jpg 2.3\r\n", "test.txt": "CM7.jpg 4\n"}
    write_files(tmp_path / SCUT_LIST_DIRECTORY, lists)
    expected_rows = [("Images/AF1.jpg", "2.3", "train"), ("Images/CM7.jpg", "4", "test")]
    assert read_columns(tmp_path, "image", "attractiveness", "split") == expected_rows


def test_unlisted_images_are_added_after_a_public_datasets_rows(tmp_path):
    lists = {"train.txt": "AF1.jpg 2.3\n", "test.txt": "CM7.jpg 4\n"}
    write_files(tmp_path / SCUT_LIST_DIRECTORY, lists)
    write_files(tmp_path / "Images", dict.fromkeys(["AF1.jpg", "CM7.jpg", "new.jpg"], ""))
    expected_rows = [("Images/AF1.jpg",), ("Images/CM7.jpg",), ("Images/new.jpg",)]
    assert read_columns(tmp_path, "image", include_unlisted=True) == expected_rows


def test_celeba_is_read_as_published(tmp_path):
    lists = {
        "list_attr_celeba.txt": "2\nBald Attractive \n1.jpg -1  1\n2.jpg  1 -1\n",
        "list_eval_partition.txt": "1.jpg 0\n2.jpg 2\n",
    }
    write_files(tmp_path, lists)
    assert read_columns(tmp_path, "image", "attractive", "split") == [
        ("img_align_celeba/1.jpg", "1", "train"),
        ("img_align_celeba/2.jpg", "-1", "test"),
    ]


def test_omi_is_read_as_published(tmp_path):
    write_files(tmp_path, {"attribute_means.csv": "stimulus,happy\n7,18.5"})
    assert read_columns(tmp_path, "image", "happy") == [("images/7.jpg", "18.5")]


def test_cacd_is_split_by_person(tmp_path):
    columns = {
        "age": np.array([[53], [14]]),
        "identity": np.array([[1], [7]]),
        "name": np.array([["53_A_0001.jpg"], ["14_B_0002.jpg"]], object),
    }
    savemat(tmp_path / "celebrity2000_meta.mat", {"celebrityImageData": columns})
    assert read_columns(tmp_path, "image", "age", "split") == [
        ("CACD2000/53_A_0001.jpg", "53", "train"),
        ("CACD2000/14_B_0002.jpg", "14", "test"),
    ]


@pytest.fixture
def mnist_directory(tmp_path):
    """Eight vertical bars per split, 2 to 9 pixels wide, labeled 1 and 7 in turn."""
    raw_directory = tmp_path / "mnist" / "MNIST" / "raw"
    raw_directory.mkdir(parents=True)
    images = np.zeros((8, 28, 28), np.uint8)
    for index, image in enumerate(images):
        image[4:24, 10 : 12 + index] = 255
    for prefix in ("train", "t10k"):
        (raw_directory / f"{prefix}-images-idx3-ubyte").write_bytes(bytes(16) + images.tobytes())
        (raw_directory / f"{prefix}-labels-idx1-ubyte").write_bytes(bytes(8) + bytes([1, 7] * 4))
    return tmp_path / "mnist"


def test_mnist_labels_are_morphometrics(mnist_directory, tmp_path):
    dataset = MnistDataset(mnist_directory, tmp_path / "cache")
    assert (np.diff(dataset.read_labels("thickness")[:8]) > 0).all()
    assert dataset.get_split_rows("test").tolist() == [*range(8, 16)]
    with pytest.raises(InputError, match="'age'"):
        dataset.read_labels("age")


def test_mnist_search_dataset_holds_only_the_chosen_digit(mnist_directory, tmp_path):
    recipe = load_recipe("digits", ["vae.digit=7"])
    [dataset] = load_search_datasets(recipe, tmp_path, tmp_path / "cache")
    bar_widths = dataset.images[dataset.rows["test"]][:, 10].sum(axis=(1, 2)) / 255
    assert bar_widths.tolist() == [3, 5, 7, 9]


def test_truncated_mnist_is_rejected(mnist_directory, tmp_path):
    (mnist_directory / "MNIST" / "raw" / "train-images-idx3-ubyte").write_bytes(bytes(100))
    with pytest.raises(FileFormatError, match="MNIST"):
        MnistDataset(mnist_directory, tmp_path / "cache")


def test_validation_rows_are_assigned_only_if_none_is_marked():
    splits = ["test", "train", "train", "train"]
    assert assign_validation_split(splits, 2).tolist() == ["test", "val", "train", "val"]
    assert assign_validation_split([*splits, "val"], 2).tolist() == [*splits, "val"]


@pytest.mark.parametrize("row_shape", [(), (2, 2, 3)])
def test_large_cached_array_is_read_by_row(tmp_path, monkeypatch, row_shape):
    monkeypatch.setattr(array_cache, "MAX_IN_MEMORY_BYTES", 0)
    values = np.random.default_rng(0).uniform(1, 2, (2, *row_shape))
    write_cached_array(tmp_path / "rows.npy", 4, [(np.array([3, 1]), values)])
    array = CachedArray(tmp_path / "rows.npy")
    assert np.array_equal(array[[3, 1]], values)
    assert not array[0].any()
    assert np.array_equal(array.load_tensor(CPU)[[3, 1]], values)


@pytest.mark.parametrize("device_type", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_concatenated_images_keep_the_requested_order(tmp_path, device_type):
    if device_type == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    pixels = np.arange(8, dtype=np.uint8).reshape(2, 4, 1, 1, 1)
    first, second = (create_cached_array(tmp_path / f"{n}.npy", pixels[n]) for n in (0, 1))
    dataset = ConcatImageDataset([(first, np.array([1, 3])), (second, np.array([0, 2]))])
    images = dataset.load_images(np.array([3, 0, 2, 1]), torch.device(device_type))
    assert (255 * images).round().flatten().tolist() == [6, 1, 4, 3]


def test_augmentation_changes_color_only_for_faces():
    torch.manual_seed(0)
    images = torch.tensor([0.2, 0.5, 0.7])[:, None, None].expand(4, 3, 16, 16)
    torch.testing.assert_close(augmentation.augment_batch(images, 16, is_face=False), images)
    assert (augmentation.augment_batch(images, 16, is_face=True) - images).abs().mean() > 0.01


def test_corrupted_copies_differ_and_leave_the_originals():
    torch.manual_seed(0)
    images = torch.rand(12, 3, 32, 32)
    originals = images.clone()
    copies = augmentation.create_corrupted_copies(images, np.random.default_rng(0))
    assert torch.equal(images, originals)
    assert (copies != images).flatten(1).any(1).all()
