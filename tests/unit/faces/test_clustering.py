import numpy as np
import pytest

from app.faces.clustering import cluster_embeddings


def cluster_positions(positions, photo_indices, child_indices=()):
    """Cluster faces whose embeddings are points on a line."""
    embeddings = np.array(positions, float).reshape(-1, 1)
    is_child = np.isin(np.arange(len(positions)), child_indices)
    return sorted(cluster_embeddings(embeddings, np.array(photo_indices), is_child))


@pytest.mark.parametrize(("positions", "expected"), [([], []), ([0], [[0]])])
def test_fewer_than_two_faces(positions, expected):
    assert cluster_positions(positions, positions) == expected


def test_close_faces_are_joined():
    assert cluster_positions([0, 1, 0.3, 1.2, 3], [0, 0, 1, 1, 2]) == [[0, 2], [1, 3], [4]]


def test_chain_of_close_faces_does_not_join_its_ends():
    assert cluster_positions([0, 0.3, 0.7, 1], range(4)) == [[0, 1], [2, 3]]


def test_children_must_be_closer():
    assert cluster_positions([0, 0.4], [0, 1]) == [[0, 1]]
    assert cluster_positions([0, 0.4], [0, 1], child_indices=[1]) == [[0], [1]]
    assert cluster_positions([0, 0.2], [0, 1], child_indices=[0, 1]) == [[0, 1]]


def test_neither_of_two_similar_faces_in_a_photo_is_joined():
    assert cluster_positions([0, 0.01, 0.2, 0.22], [0, 1, 2, 2]) == [[0, 1], [2], [3]]


@pytest.mark.parametrize("seed", range(5))
def test_no_cluster_has_two_faces_of_one_photo(seed):
    rng = np.random.default_rng(seed)
    photo_indices = rng.integers(30, size=60)
    clusters = cluster_positions(rng.uniform(0, 1.5, 60), photo_indices)
    assert sorted(index for cluster in clusters for index in cluster) == [*range(60)]
    assert max(map(len, clusters)) > 1
    assert all(len({*photo_indices[cluster]}) == len(cluster) for cluster in clusters)
