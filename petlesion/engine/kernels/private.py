"""Every operator of torch's that we use and that its manual does not promise.

A question here answers "no" if its operator is gone. If one that computes fails, `engine/guard.py` goes on with
the plain layers, which use none of them.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def _answers_yes(question: Callable[[], bool]) -> bool:
    try:
        return bool(question())
    except AttributeError, RuntimeError:
        return False


def has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)


def cpu_has_bf16() -> bool:
    """Whether the CPU multiplies bf16 itself. oneDNN also emulates it on AVX-512, slower than fp32."""
    # The second says no if ONEDNN_MAX_CPU_ISA holds it back.
    return has_onednn() and _answers_yes(
        lambda: torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def cpu_has_amx() -> bool:
    return _answers_yes(lambda: torch.cpu._is_amx_tile_supported())


def onednn_convolve(features: Tensor, weight: Tensor, stride: Sequence[int], padding: Sequence[int]) -> Tensor:
    """Left to choose, torch passes oneDNN over for a single small tile, and is then seven times slower."""
    return torch.mkldnn_convolution(features, weight, None, padding, stride, [1] * len(stride), 1)


def int8_convolve(
    codes: Tensor,
    zero: int,
    weight: Tensor,
    scales: Tensor,
    stride: Sequence[int],
    padding: Sequence[int],
    dtype: torch.dtype,
) -> Tensor:
    """Of `codes` (uint8) less `zero` with `weight` (int8), times a scale for each output channel."""
    geometry, onednn = (stride, padding, [1] * len(stride), 1), torch.ops.onednn
    packed = onednn.qconv_prepack(weight, scales, 1.0, zero, *geometry, codes.shape)
    zeros = torch.zeros(len(scales), dtype=torch.int64)
    return onednn.qconv_pointwise(
        codes, 1.0, zero, packed, scales, zeros, None, *geometry, 1.0, 0, dtype, "none", [], ""
    )


def column_statistics(table: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and variance, in fp32."""
    unused = torch.zeros(table.shape[1], dtype=torch.float32)  # Running statistics in fp32 make the results fp32 too.
    return torch.batch_norm_update_stats(table, unused, unused, 0.0)


def normalise_in_place(values: Tensor, gain: Tensor, shift: Tensor) -> None:
    """Multiply and add by channel, the second axis, in one pass."""
    outputs = values, gain.new_empty(0), gain.new_empty(0)
    torch.native_batch_norm(values, gain, shift, gain * 0, torch.ones_like(gain), False, 0.0, 0.0, out=outputs)
