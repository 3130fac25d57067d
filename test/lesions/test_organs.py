import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from petlesion.lesions.components import find_components
from petlesion.lesions.organs import fill_from_around


@given(st.integers(0, 999), st.floats(0.1, 0.95), st.tuples(*[st.floats(1, 6)] * 3))
def test_each_lesion_voxel_takes_the_nearest_free_label(seed, share, spacing):
    mask = np.random.default_rng(seed).random((7, 6, 8)) < share
    mask[0, 0, 0] = False
    labels = np.arange(mask.size).reshape(mask.shape)  # Each label says where it came from.
    fill_from_around(labels, find_components(mask), spacing)
    places_mm = np.argwhere(np.ones(mask.shape)) * spacing
    distances = np.linalg.norm(places_mm[:, None] - places_mm, axis=2)
    assert not mask.flat[labels].any()
    assert np.allclose(distances[np.arange(mask.size), labels.ravel()], distances[:, ~mask.ravel()].min(axis=1))


def test_a_lesion_with_nothing_around_it_is_in_no_organ():
    labels = np.full((3, 3, 3), 4)
    fill_from_around(labels, find_components(labels > 0), (1, 1, 1))
    assert not labels.any()
