"""A box of the scan around some voxels, so that an edit costs the same however large the scan is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from petlesion.lesions.map import LesionMap
from petlesion.scans.volume import Grid

_CONNECTED_18 = ndimage.generate_binary_structure(3, 2)


@dataclass(frozen=True, eq=False)
class Patch:
    grid: Grid  # The whole scan's.
    low_zyx: np.ndarray
    high_zyx: np.ndarray

    @classmethod
    def around(cls, voxels_zyx: np.ndarray, margin_mm: float, grid: Grid) -> Self:
        margin = np.ceil(margin_mm / np.array(grid.spacing_zyx)).astype(int)
        low, high = voxels_zyx.min(axis=0) - margin, voxels_zyx.max(axis=0) + margin + 1
        return cls(grid, low.clip(0), np.minimum(high, grid.size_xyz[::-1]))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple((self.high_zyx - self.low_zyx).tolist())

    def of(self, array: np.ndarray) -> np.ndarray:
        return array[tuple(map(slice, self.low_zyx, self.high_zyx, strict=True))]

    def numbers(self, lesions: LesionMap) -> np.ndarray:
        """Only the lines along x that hold a lesion are looked up voxel by voxel."""
        lines = self.flat(np.broadcast_to(np.arange(self.shape[2]) == 0, self.shape))
        used = lesions.any_within(lines, lines + self.shape[2])
        numbers = np.zeros((len(lines), self.shape[2]), np.int32)
        numbers[used] = lesions.numbers_at(lines[used, None] + np.arange(self.shape[2]))
        return numbers.reshape(self.shape)

    def marked(self, voxels_zyx: np.ndarray) -> np.ndarray:
        """A mask of those of the scan's voxels that lie in the patch."""
        mask = np.zeros(self.shape, bool)
        inside = ((voxels_zyx >= self.low_zyx) & (voxels_zyx < self.high_zyx)).all(axis=1)
        mask[tuple((voxels_zyx[inside] - self.low_zyx).T)] = True
        return mask

    def flat(self, mask: np.ndarray) -> np.ndarray:
        """The scan's flat indices of a mask on the patch."""
        z, y, x = map(np.arange, self.low_zyx, self.high_zyx, strict=True)
        width, depth, _ = self.grid.size_xyz
        return ((z[:, None, None] * depth + y[:, None]) * width + x)[mask]

    def cuts(self, mask: np.ndarray) -> bool:
        """Whether the mask reaches a side of the patch beyond which the scan goes on."""
        ends = zip(self.low_zyx > 0, self.high_zyx < self.grid.size_xyz[::-1], strict=True)
        return any(
            goes_on and mask.take(side, axis).any()
            for axis, both in enumerate(ends)
            for side, goes_on in zip((0, -1), both, strict=True)
        )

    def distance_mm(self, mask: np.ndarray) -> np.ndarray:
        """From each voxel to the nearest of the mask."""
        if not mask.any():
            return np.full(self.shape, np.inf)
        if np.count_nonzero(mask) > 1:
            return ndimage.distance_transform_edt(~mask, self.grid.spacing_zyx)
        axes = zip(self.shape, np.argwhere(mask)[0], self.grid.spacing_zyx, strict=True)
        z, y, x = (((np.arange(size) - centre) * step) ** 2 for size, centre, step in axes)
        return np.sqrt(z[:, None, None] + y[:, None] + x)

    def within_mm(self, mask: np.ndarray, reach_mm: float) -> np.ndarray:
        """Where `distance_mm` is at most `reach_mm`. For a reach of a few voxels, this is several times quicker."""
        if not mask.any():
            return mask
        squares = np.where(mask, np.float32(0), np.float32(np.inf))
        for axis, step_mm in enumerate(self.grid.spacing_zyx):
            after, before = squares.swapaxes(0, axis), squares.copy().swapaxes(0, axis)
            for steps in range(1, int(reach_mm / step_mm) + 1):
                further = before + np.float32((steps * step_mm) ** 2)
                np.minimum(after[steps:], further[:-steps], out=after[steps:])
                np.minimum(after[:-steps], further[steps:], out=after[:-steps])
        return squares <= reach_mm**2


def box_of(mask: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    """The box around a mask's voxels, widened by `margin` voxels. An empty mask has an empty box."""
    plane = mask.any(axis=0)
    sides = map(np.flatnonzero, (mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0)))
    return tuple(slice(max(at[0] - margin, 0), at[-1] + 1 + margin) if len(at) else slice(0) for at in sides)


def joined_to(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The seeds, and the parts of the mask that are connected to them."""
    box = box_of(joined := mask | seeds)
    labels, count = ndimage.label(joined[box], _CONNECTED_18)
    is_reached = np.zeros(count + 1, bool)
    is_reached[labels[seeds[box]]] = True
    joined[box] = is_reached.take(labels)
    return joined
