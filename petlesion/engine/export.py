"""From logits on the network's grid back to the scan's grid."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from petlesion.engine.boxes import Box, bounding_box, box_shape, within
from petlesion.engine.passes import on_device_or_host
from petlesion.engine.preprocess import Placement
from petlesion.engine.resample import Taps, apply_taps, resize_taps, separate_axis
from petlesion.engine.spec import Configuration
from petlesion.engine.votes import margin

_SLAB_SLICES = 16


@dataclass(frozen=True, eq=False)
class Logits:
    """An ensemble's mean logits. Its methods return host tensors indexed [z, y, x] like the scan."""

    values: Tensor  # (classes, *the network's grid, without padding)
    placement: Placement
    config: Configuration

    def lesion_mask(self) -> Tensor:
        """Where the lesion has the highest logit after resampling, as uint8."""
        mask, crop = self._blank(torch.uint8)
        for box, lead in self._margins(only_contested=True):
            crop[box] = (lead > 0).cpu()
        return mask

    def lesion_probability(self) -> Tensor:
        """The lesion's share of the softmax against its strongest rival: above 0.5 exactly on the mask."""
        probability, crop = self._blank(torch.float32)
        for box, lead in self._margins(only_contested=False):
            crop[box] = lead.sigmoid().cpu()
        return probability

    def other_labels(self) -> Tensor:
        """The strongest class but the lesion, by nearest neighbour."""
        others = torch.tensor([c for c in range(self.config.classes) if c != self.config.lesion_label])
        slabs = self.values.split(_SLAB_SLICES, 1)
        labels = torch.cat([others.byte()[slab[others].max(0).indices.cpu()] for slab in slabs])
        result, crop = self._blank(torch.uint8)
        for axis, size in enumerate(crop.shape):
            labels = apply_taps(labels, axis, resize_taps(labels.shape[axis], size, 0))
        crop.copy_(labels)
        return result

    def _blank(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Zeros of the scan's shape, and the view of them that the network saw."""
        # NumPy's zeros cost nothing until they are written to.
        whole = torch.from_numpy(np.zeros(self.placement.scan_shape_zyx, torch.empty(0, dtype=dtype).numpy().dtype))
        return whole, whole.permute(self.config.transpose)[self.placement.crop]

    def _margins(self, *, only_contested: bool) -> Iterator[tuple[Box, Tensor]]:
        """The lesion's margin on the crop's grid, a slab at a time so that memory stays small."""
        rule, shape = self.config.output_resampling, box_shape(self.placement.crop)
        apart = separate_axis(rule, self.placement.spacing_mm, self.placement.scan_spacing_mm)
        orders = [rule.order_z if axis == apart else rule.order for axis in range(3)]
        taps = [resize_taps(self.values.shape[1 + axis], shape[axis], orders[axis]) for axis in range(3)]
        for start in range(0, shape[0], _SLAB_SLICES):
            slab = (slice(start, min(start + _SLAB_SLICES, shape[0])), slice(0, shape[1]), slice(0, shape[2]))
            box = self._contested(taps, slab) if only_contested and max(orders) <= 1 else slab
            if box is not None:
                yield box, self._margin(taps, box)

    def _window(self, taps: list[Taps], box: Box) -> tuple[Tensor, tuple[Taps, ...]]:
        inputs, local = zip(*(axis.window(side) for axis, side in zip(taps, box, strict=True)), strict=True)
        return self.values[:, *inputs], local

    def _margin(self, taps: list[Taps], box: Box) -> Tensor:
        window, local = self._window(taps, box)

        def resampled(device: torch.device) -> Tensor:
            logits = window.to(device)
            for axis in (2, 1, 0):
                logits = apply_taps(logits, 1 + axis, local[axis])
            return margin(logits, self.config.lesion_label)

        return on_device_or_host(window.device, resampled)

    def _contested(self, taps: list[Taps], slab: Box) -> Box | None:
        """The part of a slab where the lesion can win.

        Linear interpolation is a weighted mean of eight corners. So the lesion can win between them only
        if it beats each rival on at least one corner, though not always the same one.
        """
        window, local = self._window(taps, slab)
        beats = window[self.config.lesion_label] >= window
        for axis in (1, 2, 3):
            size = beats.shape[axis] - 1
            beats.narrow(axis, 0, size).logical_or_(beats.narrow(axis, 1, size).clone())
        cells = bounding_box(beats.view(torch.uint8).amin(0).bool())
        if cells is None:
            return None
        rows = [np.searchsorted(t.indices[:, 0], (c.start, c.stop)) for t, c in zip(local, cells, strict=True)]
        return within(slab, tuple(slice(a, b) for a, b in rows)) if all(a < b for a, b in rows) else None
