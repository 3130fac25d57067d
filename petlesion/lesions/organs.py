"""Which organ lies under a lesion, for a model that paints its lesions over its organs."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from petlesion.lesions.components import Component


def fill_from_around(labels: np.ndarray, components: Sequence[Component], spacing_zyx: Sequence[float]) -> None:
    """Give each lesion voxel, in place, the label of the nearest voxel that is no lesion's.

    The model's second choice there is no guide. Nothing trained it, and it favours whichever organ is as hot.
    """
    for component in components:
        # Every voxel between a lesion's voxel and the nearest free one is that lesion's, so a margin of 1 holds it.
        voxels = component.voxels_zyx
        corner = np.maximum(voxels.min(axis=0) - 1, 0)
        window = labels[tuple(map(slice, corner, voxels.max(axis=0) + 2))]
        inside = np.zeros(window.shape, bool)
        inside[tuple((voxels - corner).T)] = True
        if inside.all():
            window[:] = 0
        else:
            nearest = ndimage.distance_transform_edt(inside, spacing_zyx, return_distances=False, return_indices=True)
            window[inside] = window[tuple(nearest[:, inside])]
