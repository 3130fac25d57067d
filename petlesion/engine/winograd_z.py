"""A 3 x 3 x 3 convolution as six 3 x 3 ones for every four slices, where the direct way takes twelve.

This is Winograd's method along z alone. It rounds little enough for bf16, and its transforms are products with
whole slices, which AVX-512 can keep up with.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from petlesion.engine.toom_cook import transforms
from petlesion.engine.winograd import MOST_THREADS

POINTS = (0, 5 / 8, -5 / 8, 3 / 2, -3 / 2)
_OUTPUTS, _INPUTS = 4, 6  # Slices, of a patch.
# Below, the transforms cost what is saved. Above, the grids are tiny and the weights, which double, are most of all.
_CHANNELS = range(64, 257)


def is_faster(weight: Tensor, stride: Sequence[int]) -> bool:
    """Whether this beats oneDNN's direct convolution. AMX multiplies bf16 too fast for it to."""
    return (
        weight.is_cpu
        and weight.shape[2:] == (3, 3, 3)
        and max(stride) == 1
        and min(weight.shape[:2]) in _CHANNELS
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and not (weight.dtype == torch.bfloat16 and torch.cpu._is_amx_tile_supported())
        and torch.get_num_threads() <= MOST_THREADS
    )


class WinogradZ(nn.Module):
    """With a stride and a padding of 1, and no bias."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        taps, inputs, products = transforms(POINTS)
        self.into, self.out_of = inputs.to(weight.dtype), products.to(weight.dtype)
        by_tap = weight.permute(2, 0, 3, 4, 1).to(torch.float32, memory_format=torch.contiguous_format)
        self.kernels = torch.tensordot(taps, by_tap, 1).to(weight.dtype).movedim(-1, 2)

    def forward(self, features: Tensor) -> Tensor:
        result = features.new_empty(len(features), *features.shape[2:], self.kernels.shape[1])
        for volume, filtered in zip(features.movedim(1, -1), result, strict=True):
            terms = [
                torch.mkldnn_convolution(term, kernel, None, [1, 1], [1, 1], [1, 1], 1).movedim(1, -1).flatten(1)
                for term, kernel in zip(self._transformed(volume), self.kernels, strict=True)
            ]
            for slices, *products in zip(filtered.flatten(1).split(_OUTPUTS), *terms, strict=True):
                torch.mm(self.out_of[: len(slices)], torch.stack(products), out=slices)
        return result.movedim(-1, 1)

    def _transformed(self, volume: Tensor) -> Tensor:
        """From [z, y, x, channel] to [term, patch, channel, y, x]. The padding's columns are left out of a product."""
        fronts = range(0, len(volume), _OUTPUTS)
        terms = volume.new_empty(_INPUTS, len(fronts), *volume.shape[1:])
        for front, patch in zip(fronts, terms.flatten(2).unbind(1), strict=True):
            slices = volume[max(front - 1, 0) : front + _OUTPUTS + 1].flatten(1)
            torch.mm(self.into[:, int(front == 0) :][:, : len(slices)], slices, out=patch)
        return terms.movedim(-1, 2)
