import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petlesion.lesions.components import find_components
from petlesion.lesions.organs import fill_from_around

RADII_MM = 2 * np.linalg.norm(np.indices((41, 41, 41)) - 20, axis=0)


@given(st.integers(0, 999), st.tuples(*[st.floats(15, 30)] * 3))
def test_each_lesion_voxel_takes_the_nearest_free_label(seed, spacing):
    mask = np.random.default_rng(seed).random((7, 6, 8)) < np.linspace(0.1, 0.95, 10)[seed % 10]
    mask[0, 0, 0] = False
    labels = np.arange(mask.size).reshape(mask.shape)  # Each label says where it came from, and none is a speck.
    fill_from_around(labels, find_components(mask), spacing)
    places_mm = np.argwhere(np.ones(mask.shape)) * spacing
    distances = np.linalg.norm(places_mm[:, None] - places_mm, axis=2)
    assert not mask.flat[labels].any()
    assert np.allclose(distances[np.arange(mask.size), labels.ravel()], distances[:, ~mask.ravel()].min(axis=1))


@pytest.mark.parametrize("around", [0, 3])
def test_specks_on_the_rim_are_no_organ(around):
    lesion, labels = RADII_MM < 20, np.full(RADII_MM.shape, around, np.uint8)
    labels[(RADII_MM < 24) & (np.random.default_rng(0).random(labels.shape) < 0.25)] = 2
    assert (labels[~lesion] == 2).sum() * 0.008 > 3  # Together they would be enough.
    fill_from_around(labels, find_components(lesion), (2, 2, 2))
    assert (labels[lesion] == around).all()


def test_a_small_organ_keeps_a_lesion_that_nearly_fills_it():
    lesion, labels = RADII_MM < 14, (RADII_MM < 18) * 9
    fill_from_around(labels, find_components(lesion), (2, 2, 2))
    assert (labels[lesion] == 9).all()


def test_a_lesion_with_nothing_around_it_is_in_no_organ():
    labels = np.full((3, 3, 3), 4)
    fill_from_around(labels, find_components(labels > 0), (1, 1, 1))
    assert not labels.any()
