"""The tuned layers beside torch's own in fp64, at sizes where rounding and blocking show."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from benchmarks.stock_folder import stock_network
from petlesion.engine.device import HOST, Backend
from petlesion.engine.kernels import matmul, winograd, winograd_z
from petlesion.engine.kernels.convolutions import Conv
from petlesion.engine.kernels.joins import FusedJoin, Join
from petlesion.engine.kernels.layers import AveragePool, channels_last
from petlesion.engine.kernels.norms import CpuNorm
from petlesion.engine.kernels.private import cpu_has_bf16
from petlesion.engine.kernels.toom_cook import transforms
from petlesion.engine.network import build
from test.helpers import PLAIN, TINY

needs_bf16 = pytest.mark.skipif(not cpu_has_bf16(), reason="this CPU has no bf16")


def error(result, exact):
    return float((result - exact).norm() / exact.norm())


@given(st.tuples(*[st.integers(1, most) for most in (2, 3, 5, 9, 4, 4)]), st.booleans())
def test_winograd_is_a_convolution(sizes, is_channels_last):
    batch, depth, height, width, inputs, outputs = sizes
    torch.manual_seed(0)
    features, weight = torch.randn(batch, inputs, 8 * depth, 8 * height, width), torch.randn(outputs, inputs, 3, 3, 3)
    result = winograd.convolve(channels_last(features) if is_channels_last else features, weight)
    assert error(result, functional.conv3d(features.double(), weight.double(), padding=1)) < 5e-5


@given(st.tuples(*[st.integers(1, most) for most in (2, 19, 5, 6, 4, 4)]), st.booleans(), st.integers(1, 5000))
def test_winograd_along_z_is_a_convolution(sizes, is_channels_last, slab_bytes):
    batch, *shape, inputs, outputs = sizes
    torch.manual_seed(0)
    features, weight = torch.randn(batch, inputs, *shape), torch.randn(outputs, inputs, 3, 3, 3)
    with patch.object(winograd_z, "_SLAB_BYTES", slab_bytes):
        result = winograd_z.convolve(channels_last(features) if is_channels_last else features, weight)
    assert error(result, functional.conv3d(features.double(), weight.double(), padding=1)) < 1e-5


def test_bf16_holds_the_transforms_along_z_exactly():
    for matrix in transforms(winograd_z.POINTS)[1:]:
        assert torch.equal(matrix.bfloat16().float(), matrix)


AXIS = st.tuples(st.integers(1, 5), st.sampled_from([1, 2, 3]), st.sampled_from([1, 3, 5]))


@settings(max_examples=3 * settings.default.max_examples // 2)
@given(st.lists(AXIS, min_size=2, max_size=3), st.booleans())
@torch.inference_mode()
def test_the_fused_join_differs_from_stock_by_a_constant_a_channel(axes, has_bias):
    sizes, strides, kernel = zip(*axes, strict=True)
    kinds = (nn.ConvTranspose2d, nn.Conv2d) if len(axes) == 2 else (nn.ConvTranspose3d, nn.Conv3d)
    torch.manual_seed(0)
    upsample = kinds[0](5, 3, strides, strides, bias=has_bias)
    conv = kinds[1](6, 3, kernel, padding=[size // 2 for size in kernel])
    low = torch.randn(2, 5, *sizes)
    skip = torch.randn_like(upsample(low))
    make = partial(Conv, shape=sizes)
    result = FusedJoin(upsample, conv, make, make)([skip, channels_last(low)])
    difference = (result - conv(torch.cat((upsample(low), skip), 1))).transpose(0, 1).flatten(1)
    assert (difference.amax(1) - difference.amin(1)).max() < 1e-5


@given(st.lists(AXIS, min_size=2, max_size=3), st.booleans(), st.integers(1, 8), st.sampled_from(["bfloat16", "float"]))
@torch.inference_mode()
def test_the_join_puts_the_skip_beside_stocks_upsampling(axes, has_bias, channels, precision):
    sizes, strides, _ = zip(*axes, strict=True)
    torch.manual_seed(0)
    upsample = (nn.ConvTranspose2d, nn.ConvTranspose3d)[len(axes) - 2](5, channels, strides, strides, bias=has_bias)
    upsampled, dtype = upsample(low := torch.randn(2, 5, *sizes)), getattr(torch, precision)
    skip = torch.randn_like(upsampled).to(dtype)
    result = Join(upsample.to(dtype), nn.Identity())([channels_last(skip), channels_last(low.to(dtype))])
    assert torch.equal(result[:, channels:], skip) and channels_last(result) is result
    torch.testing.assert_close(result[:, :channels].float(), upsampled, rtol=0, atol=8 * torch.finfo(dtype).eps)


@given(st.lists(AXIS, min_size=2, max_size=3), st.integers(1, 2000))
def test_matrix_products_are_a_convolution(axes, block_values):
    sizes, stride, kernel = zip(*axes, strict=True)
    torch.manual_seed(0)
    features, weight, padding = torch.randn(2, 3, *sizes), torch.randn(4, 3, *kernel), [size // 2 for size in kernel]
    with patch.object(matmul, "_BLOCK_VALUES", block_values):
        result = matmul.convolve(channels_last(features), weight, stride, padding)
    convolve = functional.conv2d if len(axes) == 2 else functional.conv3d
    assert error(result, convolve(features.double(), weight.double(), None, stride, padding)) < 1e-5


@pytest.mark.parametrize("stride", [(2, 2), (1, 2), (2, 2, 2), (1, 2, 3), (1, 1, 1)])
def test_average_pooling(stride):
    stock = (nn.AvgPool2d if len(stride) == 2 else nn.AvgPool3d)(stride, stride)
    features = channels_last(torch.randn(2, 3, *(6, 4, 12)[: len(stride)]))
    torch.testing.assert_close(AveragePool(stock)(features), stock(features))


@pytest.mark.parametrize(("dtype", "most"), [(torch.float32, 1e-3), (torch.bfloat16, 3e-3)])
@pytest.mark.parametrize("shape", [(128, 128, 128), (101, 127, 131)])
@torch.inference_mode()
def test_the_norm_of_a_full_size_tile_that_is_mostly_air(dtype, most, shape):
    torch.manual_seed(0)
    features = torch.randn(1, 8, *shape) + 5
    features[:, :, :, :96] = torch.randn(8, 1, 1, 1) + 5
    features = channels_last(features.to(dtype))
    exact = functional.instance_norm(features.double())
    assert error(CpuNorm(nn.InstanceNorm3d(8, affine=True), slope=1)(features), exact) < most


@pytest.mark.parametrize("kind", ["plain", "residual"])
@pytest.mark.parametrize(
    ("capability", "method", "dtype", "most"),
    [
        ("AVX2", winograd, torch.float32, 1e-4),
        ("no oneDNN", matmul, torch.float32, 1e-4),
        ("AVX512", winograd_z, torch.float32, 1e-4),
        pytest.param("AVX512", winograd_z, torch.bfloat16, 0.025, marks=needs_bf16),
    ],
)
@torch.inference_mode()
def test_a_network_wide_enough_for_winograd(monkeypatch, kind, capability, method, dtype, most):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: capability != "no oneDNN")
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    calls, convolve = [], method.convolve
    monkeypatch.setattr(method, "convolve", lambda *given, **named: calls.append(1) or convolve(*given, **named))
    config = replace(TINY, tile=(24, 24, 28), architecture=replace(PLAIN, kind=kind, features=(32, 32, 32)))
    stock = stock_network(config)
    tiles = torch.randn(2, config.inputs, *config.tile)
    network = build(config, lambda _: dict(stock.named_parameters()), Backend(HOST, dtype))
    result = network(channels_last(tiles.to(dtype)))
    assert calls
    exact = stock.double()(tiles.double())
    assert error(result, exact - exact[:, :1]) < most


def test_loading_a_network_does_not_import_sympy():
    """That would slow the start of every command that runs one."""
    code = """
import sys
from petlesion import load_model
from petlesion.engine.device import choose_backend
demo = load_model("demo")
demo.folds(demo.manifest.members("fdg")[0]).fresh(choose_backend("cpu", "auto"), 0)
print("sympy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
