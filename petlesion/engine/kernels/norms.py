"""Instance norm and the activation after it, without leaving the channels-last layout."""

import math
from functools import cache
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from petlesion.engine.kernels import private

# Of the table whose columns a norm sums. Longer rows leave the first-level cache, and longer columns round badly.
_ROW_VALUES, _MOST_ROWS = 512, 16384


class Norm(nn.Module):
    """torch's own copies its input to channels-first, and the next convolution copies it back.

    `slope` is the leaky ReLU's, and 1 for none.
    """

    def __init__(self, stock: Any, slope: float) -> None:
        super().__init__()
        self.weight, self.bias, self.eps, self.slope = stock.weight, stock.bias, stock.eps, slope

    def activated(self, features: Tensor) -> Tensor:
        return features if self.slope == 1 else functional.leaky_relu_(features, self.slope)


class GpuNorm(Norm):
    """CUDA's group norm is channels-first only, but a batch norm over one sample is the same function.

    torch hands it to cuDNN as CUDNN_BATCHNORM_SPATIAL_PERSISTENT. By cuDNN's manual, that mode overflows sooner than
    others only with the channels first, and then gives NaN or infinity, which `engine/guard.py` looks for.
    """

    def forward(self, features: Tensor) -> Tensor:
        samples = [
            functional.batch_norm(sample, None, None, self.weight, self.bias, training=True, eps=self.eps)
            for sample in features.split(1)
        ]
        return self.activated(samples[0] if len(samples) == 1 else torch.cat(samples))


class CpuNorm(Norm):
    def forward(self, features: Tensor) -> Tensor:
        for sample in features.split(1):
            private.normalise_in_place(sample, *self.gain_and_shift(sample))
        return self.activated(features)

    def gain_and_shift(self, sample: Tensor) -> tuple[Tensor, Tensor]:
        """The CPU's channels-last group and batch norms add a channel's voxels one by one in fp32.

        On a full-size tile that puts them off by a percent or more. So we pool the statistics of small, equal shares.
        """
        statistics = [private.column_statistics(table) for table in as_tables(sample).unbind()]
        pooled = statistics[0] if len(statistics) == 1 else map(torch.cat, zip(*statistics, strict=True))
        means, variances = (values.view(-1, sample.shape[1]) for values in pooled)
        spread, mean = torch.var_mean(means, 0, correction=0)
        gain = variances.mean(0).add_(spread).add_(self.eps).rsqrt_().mul_(self.weight)
        return gain, torch.addcmul(self.bias, mean, gain, value=-1)


def as_tables(sample: Tensor) -> Tensor:
    """A sample's values as (tables, rows, columns), with one channel to a column."""
    return sample.movedim(1, -1).reshape(_tables(sample.shape[1], sample.shape[2:].numel()))


@cache
def _tables(channels: int, voxels: int) -> tuple[int, int, int]:
    lanes = next(n for n in range(math.ceil(_ROW_VALUES / channels), 0, -1) if voxels % n == 0)
    rows = voxels // lanes
    tables = next(n for n in count(math.ceil(rows / _MOST_ROWS)) if rows % n == 0)
    return tables, rows // tables, lanes * channels
