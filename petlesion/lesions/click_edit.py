"""Correcting a map by clicks, after any model's prediction.

A click within a focus of uptake that the map has missed, or has wrongly taken, adds or removes that focus. Any other
moves the outline near it: the deeper the click lies in the error the further, and further where the PET agrees.
"""

import numpy as np
from scipy import ndimage

from petlesion.lesions import hills
from petlesion.lesions.edits import exclude
from petlesion.lesions.map import LesionMap
from petlesion.lesions.patch import Patch, box_of, joined_to
from petlesion.lesions.scribble import LEAST_RADIUS_MM, MOST_DEPTH_MM, Evidence, Scribble

_MARGINS_MM = (50, 110)  # Of the patch around a click. The second is for a focus that does not fit the first.
_LEAST_MISSED_SHARE = 0.4  # Of a focus, for a tumour click to add all of it.
# A background click removes a whole focus from this share of its depth, or of its highest uptake.
_CENTRAL_SHARE, _HOTTEST_SHARE = 0.95, 0.85


def follow_clicks(
    lesions: LesionMap, evidence: Evidence, tumour_zyx: np.ndarray, background_zyx: np.ndarray
) -> LesionMap:
    """The very same map if it is right at every click. The order of the clicks does not count."""
    scribbles = [(voxels, True) for voxels in _neighbouring(tumour_zyx)]
    scribbles += [(voxels, False) for voxels in _neighbouring(background_zyx)]
    # A click may have been placed to mend what another did, so those that a first round leaves wrong get a second.
    for _ in range(2):
        wrong = [scribble for scribble in scribbles if len(_wrong(lesions, *scribble))]
        if wrong[1:]:  # The deepest first, as a reader corrects the largest error first.
            wrong.sort(key=lambda scribble: -_depth_mm(lesions, *scribble))
        for voxels, is_tumour in wrong:
            if len(_wrong(lesions, voxels, is_tumour)):
                lesions = (
                    _grown(lesions, evidence, voxels) if is_tumour else _trimmed(lesions, evidence, voxels, tumour_zyx)
                )
    missing, spare = _wrong(lesions, tumour_zyx, True), _wrong(lesions, background_zyx, False)
    return lesions.without(spare).with_voxels(missing) if len(missing) or len(spare) else lesions


def _neighbouring(voxels_zyx: np.ndarray) -> list[np.ndarray]:
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    if len(voxels_zyx) < 2:
        return list(voxels_zyx[:, None])
    tree = KDTree(voxels_zyx := np.unique(voxels_zyx, axis=0))
    count, groups = connected_components(tree.sparse_distance_matrix(tree, 1, np.inf), directed=False)
    return [voxels_zyx[groups == group] for group in range(count)]


def _wrong(lesions: LesionMap, voxels_zyx: np.ndarray, is_tumour: bool) -> np.ndarray:
    flat = np.ravel_multi_index(tuple(voxels_zyx.T), lesions.shape)
    return flat[(lesions.numbers_at(flat) > 0) != is_tumour]


def _depth_mm(lesions: LesionMap, voxels_zyx: np.ndarray, is_tumour: bool) -> float:
    patch = Patch.around(voxels_zyx, MOST_DEPTH_MM, lesions.grid)
    return float(patch.distance_mm((patch.numbers(lesions) > 0) == is_tumour)[patch.marked(voxels_zyx)].max())


def _grown(lesions: LesionMap, evidence: Evidence, voxels_zyx: np.ndarray) -> LesionMap:
    patches = (Patch.around(voxels_zyx, margin_mm, lesions.grid) for margin_mm in _MARGINS_MM)
    near, wide = (Scribble(lesions, evidence, patch, voxels_zyx, True) for patch in patches)
    focus, stands_alone = _missed_focus(near, wide)
    if stands_alone:
        return lesions.with_voxels(focus)
    added = near.patch.distance_mm(near.seeds) <= LEAST_RADIUS_MM
    if near.depths_mm[near.seeds].min() <= MOST_DEPTH_MM:
        added |= near.moved_outline()
    added = joined_to(added & near.allowed & near.wrong_side, near.seeds)
    return lesions.with_voxels(np.union1d(focus, near.patch.flat(added)))


def _missed_focus(near: Scribble, wide: Scribble) -> tuple[np.ndarray, bool]:
    """The flat indices of the clicked focus if the map lacks much of it, and whether it is clear of every lesion."""
    for click in (near, wide):
        focus = hills.focus(click.suv, click.smooth, click.allowed, click.seeds, click.patch, must_fit=click is wide)
        if focus is None or not click.patch.cuts(focus):
            break
    if focus is None or click.wrong_side[focus].mean() <= _LEAST_MISSED_SHARE:
        return np.empty(0, int), False
    box = box_of(focus, margin=1)
    stands_alone = bool(click.wrong_side[box][ndimage.binary_dilation(focus[box])].all())
    return click.patch.flat(joined_to(focus & click.wrong_side, click.seeds)), stands_alone


def _trimmed(lesions: LesionMap, evidence: Evidence, voxels_zyx: np.ndarray, tumour_zyx: np.ndarray) -> LesionMap:
    numbers = np.unique(lesions.numbers_at(_wrong(lesions, voxels_zyx, False))).tolist()
    patch = Patch.around(np.concatenate([lesions.component(number).voxels_zyx for number in numbers]), 10, lesions.grid)
    click = Scribble(lesions, evidence, patch, voxels_zyx, False)
    own, seeds = np.isin(click.numbers, numbers), click.seeds
    hill = hills.own_hill(click.smooth, own, seeds, patch)
    is_central = click.depths_mm[seeds].max() >= _CENTRAL_SHARE * click.depths_mm[hill].max()
    is_hottest = click.suv[seeds].max() >= _HOTTEST_SHARE * click.suv[hill].max()
    if (is_central or is_hottest) and not (patch.marked(tumour_zyx) & hill).any():
        removed = hill
    else:
        removed = joined_to(click.moved_outline() & own, seeds)
    whole = [number for number in numbers if removed[click.numbers == number].all()]
    return exclude(lesions, whole).without(patch.flat(removed))
