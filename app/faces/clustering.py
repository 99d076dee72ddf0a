"""Clusters identity embeddings into people. An uncertain face stays a cluster of its own."""

import numpy as np
from numpy.typing import NDArray

from app.common.arrays import FloatArray

# Euclidean distances between embeddings. exported_models/people/README.md derives both.
MAX_DISTANCE = 0.45
MAX_CHILD_DISTANCE = 0.3  # the network separates children far less than adults
# A face must be this much closer to its cluster than every other face of its photo is.
MIN_DISTANCE_MARGIN = 0.08
# Any mean of distances that includes this one exceeds `MAX_DISTANCE`.
SAME_PHOTO_DISTANCE = 1e12


def cluster_embeddings(
    embeddings: FloatArray, photo_indices: NDArray[np.integer], is_child: NDArray[np.bool_]
) -> list[list[int]]:
    """Return the row indices of each person, by average linkage.

    No cluster has two faces of one photo. Time and memory are quadratic in the number of faces.

    Args:
        embeddings: One face per row, shape (n, 128).
        photo_indices: The photo of each face, shape (n,).
        is_child: Whether `MAX_CHILD_DISTANCE` applies to each face, shape (n,).
    """
    face_count = len(embeddings)
    if face_count < 2:
        return [[index] for index in range(face_count)]
    from scipy.cluster import hierarchy  # noqa: PLC0415 (slow to import)
    from scipy.spatial import distance  # noqa: PLC0415

    distances = distance.pdist(embeddings)
    offset = 0
    for index in range(face_count - 1):
        # The condensed matrix holds each face's distances to all later faces in sequence.
        row = distances[offset : offset + face_count - index - 1]
        row[is_child[index] | is_child[index + 1 :]] *= MAX_DISTANCE / MAX_CHILD_DISTANCE
        row[photo_indices[index + 1 :] == photo_indices[index]] = SAME_PHOTO_DISTANCE
        offset += len(row)
    labels = hierarchy.fcluster(hierarchy.linkage(distances, "average"), MAX_DISTANCE, "distance")

    clusters: list[list[int]] = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        is_ambiguous = np.array(
            [_is_ambiguous(int(index), members, embeddings, photo_indices) for index in members],
            bool,
        )
        clusters.append(members[~is_ambiguous].tolist())
        clusters += [[index] for index in members[is_ambiguous].tolist()]
    return [cluster for cluster in clusters if cluster]


def _is_ambiguous(
    index: int,
    members: NDArray[np.integer],
    embeddings: FloatArray,
    photo_indices: NDArray[np.integer],
) -> bool:
    """Return whether another face in the photo of face `index` fits `members` about as well."""
    candidates = np.flatnonzero(photo_indices == photo_indices[index])
    if len(candidates) == 1 or len(members) == 1:
        return False
    differences = embeddings[candidates, None] - embeddings[members[members != index]]
    mean_distances = np.linalg.norm(differences, axis=2).mean(axis=1)
    margin = mean_distances[candidates != index].min() - mean_distances[candidates == index][0]
    return bool(margin < MIN_DISTANCE_MARGIN)
