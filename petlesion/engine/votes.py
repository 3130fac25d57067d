"""The running mean of every pass's logits."""

from collections.abc import Sequence

import torch
from torch import Tensor

from petlesion.engine.boxes import Box, box_shape
from petlesion.engine.tiles import gaussian

_UNSEEN_LOGIT = 20.0  # Given to the background where no tile was planned.
# Until a tile's own passes show otherwise, they are taken to disagree by this much, in logits.
_PRIOR_SPREAD = 2.0
# Once every fold has run under a pair of opposite mirrors, most of the passes' errors have cancelled. This share of
# their variance is left.
_UNCANCELLED = 0.2


def margin(logits: Tensor, label: int) -> Tensor:
    """By how much the class `label` leads its strongest rival, for logits of shape (classes, ...)."""
    rival = logits[:label].amax(0)
    if label + 1 < len(logits):
        rival = torch.maximum(rival, logits[label + 1 :].amax(0))
    return logits[label] - rival


def summed(tile_sums: Tensor | None, logits: Tensor) -> Tensor:
    """Add one pass to the fp32 sums of a tile's visit, which the first pass starts."""
    if tile_sums is None:
        return logits.to(torch.float32, memory_format=torch.contiguous_format).contiguous()
    for sums, values in zip(tile_sums, logits, strict=True):  # A class at a time, its fp32 copy stays in the cache.
        sums += values
    return tile_sums


class Votes:
    """nnU-Net's Gaussian-weighted mean, which is right when all tiles get the same number of passes."""

    def __init__(
        self, classes: int, label: int, shape: Sequence[int], boxes: Sequence[Box], device: torch.device
    ) -> None:
        self.classes, self.label, self.boxes = classes, label, boxes
        self.counts = [0] * len(boxes)
        self.sums = torch.zeros((classes, *shape), dtype=torch.float32, device=device)
        self.weights = torch.zeros(tuple(shape), dtype=torch.float32, device=device)
        self.gaussian = gaussian(box_shape(boxes[0]), device)

    @property
    def device(self) -> torch.device:
        return self.sums.device

    def move(self, device: torch.device) -> None:
        vars(self).update({name: value.to(device) for name, value in vars(self).items() if isinstance(value, Tensor)})

    def tally(self, tile_sums: Tensor | None, logits: Tensor) -> Tensor:
        return summed(tile_sums, logits)

    def add(self, tile: int, tile_sums: Tensor, passes: int) -> None:
        """Nothing is allocated after the first change, so running out of memory cannot leave it half done."""
        box = self.boxes[tile]
        self.sums[:, *box].addcmul_(tile_sums[: self.classes].to(self.sums.device), self.gaussian)
        self.weights[box].add_(self.gaussian, alpha=passes)
        self.counts[tile] += passes

    def mean_logits(self) -> Tensor:
        """Turns the sums into means in place, so this is the last call."""
        unseen = self.weights == 0
        logits = self.sums.div_(self.weights.masked_fill_(unseen, 1))
        logits[0].masked_fill_(unseen, _UNSEEN_LOGIT)
        return logits


class UnevenVotes(Votes):
    """For tiles whose counts may differ. Each must count by its Gaussian alone, not by its passes as well.

    Reweighting every class would mean keeping every tile's logits. The mask depends only on the watched
    class's margin, so each tile keeps just that, and the difference that reweighting makes goes to that logit.
    """

    def __init__(
        self,
        classes: int,
        label: int,
        shape: Sequence[int],
        boxes: Sequence[Box],
        device: torch.device,
        *,
        folds: int,
        mirrors: int,
    ) -> None:
        super().__init__(classes, label, shape, boxes, device)
        self.folds, self.planned = folds, folds * mirrors
        # Of each tile's margin, over its passes so far.
        self.means, self.squared_deviations = (
            torch.empty((len(boxes), *self.gaussian.shape), dtype=torch.float16, device=device) for _ in range(2)
        )
        # Gaussian-weighted sums: of the margins by pass, of the margins by tile, and of 1 by tile.
        self.by_pass, self.by_tile, self.tile_weights = (torch.zeros_like(self.weights) for _ in range(3))
        self.variances = torch.zeros_like(self.weights)  # Of `by_tile`, around what all passes would give.
        self.found_voxels = 0

    def tally(self, tile_sums: Tensor | None, logits: Tensor) -> Tensor:
        """The margin and its square follow the logits."""
        if tile_sums is None:
            tile_sums = logits.new_zeros((self.classes + 2, *logits.shape[1:]), dtype=torch.float32)
        summed(tile_sums[: self.classes], logits)
        lead = margin(logits, self.label).float()
        tile_sums[-2] += lead
        tile_sums[-1].addcmul_(lead, lead)
        return tile_sums

    def add(self, tile: int, tile_sums: Tensor, passes: int) -> None:
        box, before, after = self.boxes[tile], self.counts[tile], self.counts[tile] + passes
        total, squares = tile_sums[-2:].to(self.sums.device)
        visit = total / passes
        old = self.means[tile].float() if before else torch.zeros_like(visit)
        deviations = squares - total * visit + (visit - old).square() * (before * passes / after)
        if before:
            deviations += self.squared_deviations[tile]
        deviations = deviations.clamp_(0, torch.finfo(torch.float16).max).half()
        variances = self.variances[box]
        if before:
            variances = variances - self.weighted_variance(self.squared_deviations[tile], self.gaussian, before)
        variances = variances.clamp(min=0).add_(self.weighted_variance(deviations, self.gaussian, after))
        mean = old.lerp(visit, passes / after).half().float()
        change_by_tile, change_by_pass = mean - old, mean * after - old * before
        by_tile = self.by_tile[box].addcmul(change_by_tile, self.gaussian)
        grown = int((by_tile > 0).sum() - (self.by_tile[box] > 0).sum())

        super().add(tile, tile_sums, passes)
        self.means[tile], self.squared_deviations[tile] = mean, deviations
        self.by_tile[box], self.variances[box] = by_tile, variances
        self.found_voxels += grown
        self.by_pass[box].addcmul_(change_by_pass, self.gaussian)
        if not before:
            self.tile_weights[box] += self.gaussian

    def estimate(self, tile: int) -> tuple[Tensor, Tensor]:
        """Over a tile, the margin that `mean_logits` would give now, and its standard deviation.

        The mean of the passes' own margins is lower, wherever they differ about the strongest rival.
        """
        box = self.boxes[tile]
        lead = margin(self.sums[:, *box], self.label).sub_(self.by_pass[box]).div_(self.weights[box])
        weights = self.tile_weights[box]
        return lead.addcdiv_(self.by_tile[box], weights), self.variances[box].sqrt().div_(weights)

    def weighted_variance(self, squared_deviations: Tensor, weights: Tensor, done: int) -> Tensor:
        """Of a tile's mean of `done` passes around its mean of all, times the square of its weights."""
        spread = (squared_deviations.float() + _PRIOR_SPREAD**2).mul_(weights.square())  # The prior counts as a pass.
        unpaired = done % (2 * self.folds)
        share = (unpaired + _UNCANCELLED * (done - unpaired)) / done
        return spread.mul_(share * (1 / done - 1 / self.planned) / done)

    def mean_logits(self) -> Tensor:
        unseen = self.tile_weights == 0  # As in `add`, before the first change.
        logits = super().mean_logits()
        if len(set(self.counts) - {0}) > 1:
            logits[self.label] -= self.by_pass.div_(self.weights)
            logits[self.label] += self.by_tile.div_(self.tile_weights.masked_fill_(unseen, 1))
        return logits
