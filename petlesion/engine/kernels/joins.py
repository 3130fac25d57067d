"""A decoder stage's first step: upsample, put the encoder's skip alongside, and convolve the two."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from petlesion.engine.kernels.layers import channels_last

MakeConv = Callable[[Tensor, Sequence[int], Sequence[int]], nn.Module]  # From a weight, a stride and a padding.

# By their size in bytes. A strided copy on a GPU takes about as long for a large element as for a small one.
_WORDS = {2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}


class Join(nn.Module):
    """Takes its inputs off the end of `stack`, so that each is freed as soon as it is used.

    The upsampling's kernel is as wide as its stride, so it is one matrix product that gives each voxel's whole block.
    """

    def __init__(self, upsample: Any, conv: nn.Module) -> None:
        super().__init__()
        self.stride, self.conv = upsample.stride, conv
        self.weight = upsample.weight.movedim(1, -1).flatten(1).T
        self.bias = None if upsample.bias is None else upsample.bias.repeat(math.prod(self.stride))

    def forward(self, stack: list[Tensor]) -> Tensor:
        blocks = functional.linear(stack.pop().movedim(1, -1).flatten(0, -2), self.weight, self.bias)
        skip = stack.pop().movedim(1, -1)
        joined = skip.new_empty(*skip.shape[:-1], 2 * skip.shape[-1])
        word = _WORDS[math.gcd(skip.shape[-1] * skip.itemsize, max(_WORDS))]
        upsampled, beside = joined.view(word).chunk(2, -1)
        for axis, step in enumerate(self.stride, 1):
            upsampled = upsampled.unflatten(axis, (-1, step)).movedim(axis + 1, -2)
        upsampled.copy_(blocks.ravel().view(word).view(upsampled.shape))
        beside.copy_(skip.ravel().view(word).view(beside.shape))
        del blocks, skip
        return self.conv(joined.movedim(-1, 1))


class FusedJoin(nn.Module):
    """The same, but for a constant in each channel, which the normalisation after it subtracts.

    Nothing nonlinear lies between the upsampling and its half of the convolution, so the two are one transposed
    convolution, with 55% of their multiplications. The joined tensor, the network's largest, is never made.
    That transposed convolution runs as ordinary ones, one for each phase of its stride, since only those exist in int8.
    """

    def __init__(self, upsample: Any, conv: Any, for_skip: MakeConv, for_coarse: MakeConv) -> None:
        super().__init__()
        upsampled_half, skip_half = conv.weight.tensor_split([upsample.out_channels], 1)
        self.of_skip = for_skip(channels_last(skip_half), conv.stride, conv.padding)
        self.stride, self.padding, self.kernel = upsample.stride, conv.padding, conv.weight.shape[2:]
        self.convolve = {2: functional.conv2d, 3: functional.conv3d}[len(self.kernel)]
        taps = upsampled_half.float()
        composed = self.convolve(upsample.weight.float(), taps, padding=[size - 1 for size in self.kernel])
        self.phases = nn.ModuleList(
            for_coarse(channels_last(weight.to(conv.weight.dtype)), conv.stride, [n - 1 for n in weight.shape[2:]])
            for weight in _phase_weights(composed, self.stride)
        )
        bias = taps.new_zeros(upsample.out_channels) if upsample.bias is None else upsample.bias.float()
        self.bias_taps = torch.einsum("oi...,i->o...", taps, bias)[:, None]

    def forward(self, stack: list[Any]) -> Tensor:
        result, coarse = self.of_skip(stack.pop(-2)), stack.pop()
        fine = result.movedim(1, -1)
        for phase, conv in zip(product(*map(range, self.stride[:-1])), self.phases, strict=True):
            part, values = fine, conv(coarse).movedim(1, -1)
            for axis, (offset, step, padding) in enumerate(zip(phase, self.stride, self.padding, strict=False), 1):
                part = part.unflatten(axis, (-1, step)).select(axis + 1, (offset - padding) % step)
                values = values.narrow(axis, -((offset - padding) // step), part.shape[axis])
            rows = values.reshape(*values.shape[:-2], -1, part.shape[-1])
            part += rows.narrow(-2, self.padding[-1], part.shape[-2])
        self._add_bias_at_borders(result)
        return result

    def _add_bias_at_borders(self, result: Tensor) -> None:
        """The upsampling's bias adds a constant, except where some of the taps fall on the padding."""
        sizes = result.shape[2:]
        counts = list(map(min, sizes, self.kernel, strict=False))  # Of the kinds of place along each axis.
        effects = self.convolve(self.bias_taps.new_ones(1, *counts), self.bias_taps, padding=self.padding).movedim(
            0, -1
        )
        middle = tuple(count // 2 for count in counts)
        effects = (effects - effects[middle]).to(result.dtype)
        spans = [
            [slice(*ends) for ends in pairwise([*range(index + 1), *range(size - count + index + 1, size + 1)])]
            for size, count, index in zip(sizes, counts, middle, strict=True)
        ]
        by_place = result.movedim((0, 1), (-2, -1))
        for place, region in zip(product(*map(range, counts)), product(*spans), strict=True):
            if place != middle:
                by_place[region].add_(effects[place])


def _phase_weights(transposed: Tensor, stride: Sequence[int]) -> list[Tensor]:
    """One convolution for each phase of all axes but the last, whose phases lie side by side in its output channels."""
    ends = [(0, -size % step) for size, step in zip(transposed.shape[2:], stride, strict=True)]
    padded = functional.pad(transposed.transpose(0, 1), sum(reversed(ends), ()))
    phases = [
        padded[:, :, *(slice(offset, None, step) for offset, step in zip(phase, stride, strict=True))]
        for phase in product(*map(range, stride))
    ]
    flipped = torch.cat(phases).flip(tuple(range(2, padded.ndim)))
    return list(flipped.chunk(math.prod(stride[:-1])))
