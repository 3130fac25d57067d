"""Telling one focus of uptake from its neighbours."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from petlesion.lesions.patch import Patch, box_of, joined_to

_SMOOTHING_MM = 3.0  # Also turns a neck between two equally hot foci into a valley.
_VALLEY = 1.15  # Two foci are apart if the lower peak is this many times the pass between them.
_VALLEY_STEP_MM = 3.4  # Finer voxels are pooled up to this width to find valleys, which is the slowest step.
_OUTLINE_SHARE = 0.41
_LEAST_CONTRAST = 1.3
_TISSUE_SUV = 0.2
_ORDINARY_SUV, _MOST_FAINT_ML = 4.0, 30.0
# Uptake this much hotter than a click, and this large, is taken for an organ. So is the rim that blur gives it.
_ORGAN_TIMES, _ORGAN_ML, _RIM_MM = 1.6, 10.0, 7.0
_LEAST_ORGAN_SUV = 1.5  # Below the liver's. Muscle is no organ, though it is hotter than a click in a necrotic core.


def smoothed(suv: np.ndarray, patch: Patch) -> np.ndarray:
    return ndimage.gaussian_filter(suv, _SMOOTHING_MM / np.array(patch.grid.spacing_zyx), mode="nearest", truncate=2.5)


def own_hill(smooth: np.ndarray, within: np.ndarray, seeds: np.ndarray, patch: Patch) -> np.ndarray:
    """The part of `within` that no valley parts from the seeds."""
    within = joined_to(within, seeds)
    box = box_of(within)
    steps = np.maximum(_VALLEY_STEP_MM // np.array(patch.grid.spacing_zyx), 1).astype(int).tolist()
    heights = ndimage.maximum_filter(np.where(within[box], smooth[box], 0), steps, origin=[-(n // 2) for n in steps])
    depth = -np.log(heights[tuple(slice(None, None, step) for step in steps)].clip(0.01))
    basins = sitk.MorphologicalWatershed(sitk.GetImageFromArray(depth), np.log(_VALLEY), markWatershedLine=False)
    coarse, hill = sitk.GetArrayFromImage(basins), np.zeros_like(within)
    is_own = np.isin(coarse, coarse[tuple((np.argwhere(seeds[box]) // steps).T)])
    for axis, step in enumerate(steps):
        is_own = is_own.repeat(step, axis)
    hill[box] = is_own[tuple(map(slice, heights.shape))] & within[box]
    return hill


def hotter_organs(suv: np.ndarray, lesions: np.ndarray, level: float, patch: Patch) -> np.ndarray:
    """A lesion's own rim is not one of them."""
    is_hot = suv > max(_ORGAN_TIMES * level, _LEAST_ORGAN_SUV)
    if np.count_nonzero(is_hot & ~lesions) * patch.grid.voxel_ml < _ORGAN_ML:
        return np.zeros_like(is_hot)
    labels, _ = ndimage.label(is_hot & ~patch.within_mm(lesions, _RIM_MM))
    is_large = np.bincount(labels.ravel()) * patch.grid.voxel_ml >= _ORGAN_ML
    is_large[0] = False
    return patch.within_mm(is_large.take(labels), _RIM_MM)


def focus(
    suv: np.ndarray, smooth: np.ndarray, allowed: np.ndarray, seeds: np.ndarray, patch: Patch, *, must_fit: bool
) -> np.ndarray | None:
    """The focus that the seeds lie in, at 41% of its peak, or higher where the background calls for it.

    An outline that is large and faint is ordinary uptake, as of the liver, and so is one that must fit the patch
    and does not. A focus must then stand out from that.
    """
    level, tissue = float(suv[seeds].max()), suv[suv > _TISSUE_SUV]
    background = float(np.percentile(tissue, 40)) if tissue.size else np.inf
    for _ in range(2):
        if level < _LEAST_CONTRAST * background:
            break
        above = suv >= max(_OUTLINE_SHARE * level, background + (level - background) * 0.25)
        hill = own_hill(smooth, allowed & above, seeds, patch)
        peak = float(suv[hill].max())
        lowest = max(_OUTLINE_SHARE * peak, background + (peak - background) * 0.35)
        if level < lowest:
            break
        outline = joined_to(hill & (suv >= lowest), seeds)
        background = float(np.median(suv[outline]))
        is_faint = background < _ORDINARY_SUV and outline.sum() * patch.grid.voxel_ml > _MOST_FAINT_ML
        if not is_faint and not (must_fit and patch.cuts(outline)):
            return outline
    return None
