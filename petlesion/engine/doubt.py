"""Which tiles' remaining passes may still change the watched class's mask."""

from collections.abc import Iterator

import torch
from torch import Tensor

from petlesion.engine.votes import UnevenVotes

# On and beside the regions found, this share of their voxels may be expected to flip in the whole scan.
_FLIP_SHARE = 0.009
# Elsewhere a flip is a region missed. There a tile may flip a share of what was found, but only up to a small volume.
_LEAST_FLIP_VOXELS, _MISSED_SHARE, _MOST_FLIP_ML = 0.1, 0.002, 0.025
_SURE_DEVIATIONS = 5.0  # A voxel this far from the decision does not flip.
_MEAN_DEVIATION = 0.8  # Of a normal variable, in standard deviations.


class Doubts:
    def __init__(self, voxel_ml: float) -> None:
        self.voxel_ml = voxel_ml
        self._outlines: dict[int, float] = {}  # Each tile's flips there, when it was last looked at.
        self._counts: dict[int, int] = {}  # Its passes then.

    def of(self, votes: UnevenVotes, tile: int) -> float:
        """How much the tile needs more passes. Below 1, it has had enough.

        While the scan's outlines have more flips than are tolerated, passes go to the tiles with the most flips for
        each pass done, where another removes the most.
        """
        changed = [other for other, count in enumerate(votes.counts) if count != self._counts.get(other, 0)]
        for other in [*(other for other in changed if other != tile), tile]:
            self._outlines[other], elsewhere = _flips(votes, other)
            self._counts[other] = votes.counts[other]
        found = max(votes.found_voxels, 1)
        excess = sum(self._outlines.values()) / (_FLIP_SHARE * found)
        rates = {other: flips / votes.counts[other] for other, flips in self._outlines.items()}
        may_miss = _LEAST_FLIP_VOXELS + min(_MISSED_SHARE * found, _MOST_FLIP_ML / self.voxel_ml)
        return max(excess * rates[tile] / (max(rates.values()) or 1), elsewhere / may_miss)


def _flips(votes: UnevenVotes, tile: int) -> tuple[float, float]:
    """The voxels that are expected to flip, on the outlines and elsewhere, as far as this tile is to blame."""
    lead, deviation = votes.estimate(tile)
    close = (lead.abs() < _SURE_DEVIATIONS * deviation).nonzero(as_tuple=True)
    flips = torch.special.ndtr(-lead[close].abs() / deviation[close]) * _blame(votes, tile, close)
    near = _dilated(lead > 0)[close]
    swept = sum(float((moves * _blame(votes, tile, voxels)).sum()) for voxels, moves in _moves(lead, deviation))
    return max(float((flips * near).sum()), swept / 3), float((flips * ~near).sum())


def _moves(lead: Tensor, deviation: Tensor) -> Iterator[tuple[tuple[Tensor, ...], Tensor]]:
    """For each axis, the voxels after which an outline crosses it, and how far that is expected to move, in voxels.

    Resampling shows such moves even if no voxel flips, which is how most small regions change. Each of the three axes
    alone sums to the volume swept.
    """
    inside = lead > 0
    for axis in range(3):
        low = inside.diff(dim=axis).nonzero(as_tuple=True)
        high = (*low[:axis], low[axis] + 1, *low[axis + 1 :])
        yield low, (_MEAN_DEVIATION * deviation[low] / (lead[low] - lead[high]).abs()).clamp_(max=0.5)


def _blame(votes: UnevenVotes, tile: int, voxels: tuple[Tensor, ...]) -> Tensor:
    """The tile's share in the variance of these voxels of it."""
    own = votes.weighted_variance(votes.squared_deviations[tile][voxels], votes.gaussian[voxels], votes.counts[tile])
    return (own / votes.variances[votes.boxes[tile]][voxels].clamp(min=1e-30)).clamp_(max=1)


def _dilated(mask: Tensor) -> Tensor:
    for axis, size in enumerate(mask.shape):
        before, mask = mask, mask.clone()
        mask.narrow(axis, 1, size - 1).logical_or_(before.narrow(axis, 0, size - 1))
        mask.narrow(axis, 0, size - 1).logical_or_(before.narrow(axis, 1, size - 1))
    return mask
