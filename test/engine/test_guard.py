"""Faults injected into the stand-in for a GPU. Each must end with the CPU's result, and a notice."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from petlesion import InferenceError, load_model
from petlesion.analysis.prediction import predict
from petlesion.analysis.run import Run, warm_up
from petlesion.core.options import Options
from petlesion.engine import ensemble, export, folds
from petlesion.engine.doubt import Doubts
from petlesion.engine.kernels import convolutions
from petlesion.engine.kernels.layers import Head
from petlesion.engine.passes import Passes
from petlesion.engine.votes import UnevenVotes
from petlesion.scans.source import read_scan
from test.engine.test_off_host import random_bundle
from test.helpers import TINY, phantom
from test.stand_in import DEVICE, StandIn

MEMORY_ERRORS = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    torch.AcceleratorError("CUDA error: out of memory"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    RuntimeError("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED"),
    RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"),
    RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
    RuntimeError("GET was unable to find an engine to execute this computation"),
    RuntimeError("Unable to find a valid cuDNN algorithm to run convolution"),
]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return random_bundle(tmp_path_factory.mktemp("guard"), replace(TINY, classes=6))


@pytest.fixture(scope="module")
def scan():
    return read_scan(*phantom((26, 22, 28)))


@pytest.fixture(scope="module")
def expected(bundle, scan):
    return predict(Run(load_model(bundle), Options(device="cpu", precision="fp32")), scan, None).probability


@pytest.fixture
def remote(monkeypatch, bundle, scan, expected):
    """Predicts on the stand-in, checks the result, and returns it with its notices' codes."""

    def run(dtype=torch.float32, stand_in=None, model=None, **options):
        with (stand_in or StandIn(monkeypatch, dtype)).mode():
            prediction = predict(Run(model or load_model(bundle), Options(**options)), scan, None)
            assert np.abs(prediction.probability - expected).max() < (1e-3 if dtype == torch.float32 else 0.05)
            assert np.array_equal(prediction.mask(), prediction.probability > 0.5)
        return prediction, {notice.code for notice in prediction.notices}

    return run


def inject(monkeypatch, owner, name, fault):
    """`fault` gets the number of the call and what it returned, for each call on the device."""
    real, calls = getattr(owner, name), []

    def faulty(*given, **named):
        result = real(*given, **named)
        if "cpu" in str(getattr(result, "device", "")):
            return result
        calls.append(1)
        return fault(len(calls), result)

    monkeypatch.setattr(owner, name, faulty)
    return calls


def raising(error, calls=None):
    def fault(call, result):
        if calls is None or call in calls:
            raise type(error)(*error.args)
        return result

    return fault


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (convolutions, "_on_gpu", lambda call, result: result.roll(1, -1) if call % 5 == 0 else result),
        (torch.nn.functional, "batch_norm", lambda call, result: result * 1.05),
        (torch.nn.functional, "batch_norm", lambda call, result: result * torch.nan),
        (torch.nn.functional, "batch_norm", raising(AttributeError("torch has no such operator"))),
        (convolutions, "_on_gpu", raising(RuntimeError("cuDNN error: CUDNN_STATUS_NOT_SUPPORTED"), {20})),
    ],
)
def test_a_wrong_kernel(monkeypatch, remote, dtype, owner, name, fault):
    inject(monkeypatch, owner, name, fault)
    assert remote(dtype)[1] == {"plain-kernels"}


def test_a_library_that_is_wrong_in_fp16_even_under_the_plain_layers(monkeypatch, remote):
    inject(monkeypatch, convolutions, "_on_gpu", lambda call, result: result.roll(1, -1))
    inject(monkeypatch, torch.nn.Conv3d, "forward", lambda call, y: y.roll(1, -1) if y.dtype == torch.half else y)
    prediction, codes = remote(torch.float16)
    assert (prediction.precision, codes) == ("fp32", {"plain-kernels"})


def test_a_fault_found_while_warming_up_is_reported_with_each_scan(monkeypatch, remote, bundle):
    calls, model = inject(monkeypatch, Head, "forward", lambda call, result: -result), load_model(bundle)
    with StandIn(monkeypatch, torch.float32).mode():
        warm_up(Run(model))
    assert remote(model=model)[1] == remote(model=model)[1] == {"plain-kernels"}
    assert len(calls) == 1


def test_an_overflow_in_a_later_tile(monkeypatch, remote):
    inject(monkeypatch, Head, "forward", lambda call, result: result * 1e30 if call == 3 else result)
    prediction, codes = remote(torch.float16)
    assert (prediction.precision, codes) == ("fp16+fp32", {"fp32-rerun"})


def test_nan_in_fp32_too_is_an_error(monkeypatch, remote):
    inject(monkeypatch, torch.nn.Conv3d, "forward", lambda call, result: result * torch.nan)
    with pytest.raises(InferenceError, match="NaN"):
        remote()


@pytest.mark.parametrize("error", MEMORY_ERRORS, ids=str)
def test_each_memory_error_in_a_pass(monkeypatch, remote, error):
    inject(monkeypatch, Head, "forward", raising(error, {1, 3}))
    prediction, codes = remote()
    assert (prediction.device, codes) == (str(DEVICE), {"gpu-memory"})


@pytest.mark.parametrize(
    ("owner", "name", "calls"),
    [(ensemble, "prepare", {1}), (UnevenVotes, "__init__", {1}), (Doubts, "of", {1}), (folds, "build", {2, 4})],
)
def test_a_memory_error_outside_the_passes(monkeypatch, remote, owner, name, calls):
    inject(monkeypatch, owner, name, raising(MEMORY_ERRORS[1], calls))
    assert remote(time_limit=1000)[1] == {"gpu-memory"}


def test_a_memory_error_in_the_export(monkeypatch, remote):
    calls = inject(monkeypatch, export, "apply_taps", raising(MEMORY_ERRORS[2]))
    remote()
    assert calls


def test_ever_less_memory(monkeypatch, remote):
    states, run = set(), Passes.run

    def recording(self, tile, passes):
        run(self, tile, passes)
        states.add((self.batch, self.votes.sums.is_cpu, self.guard._keeps_folds, self.guard.backend.device))

    monkeypatch.setattr(Passes, "run", recording)
    most_bytes, codes = np.inf, set()
    while "gpu-unused" not in codes:
        stand_in = StandIn(monkeypatch, torch.float32, most_bytes)
        prediction, codes = remote(stand_in=stand_in, time_limit=1000)
        most_bytes = 0.9 * stand_in.peak_bytes
    assert prediction.device == "cpu"
    assert {(2, False, True, DEVICE), (1, True, True, DEVICE), (1, True, False, DEVICE)} < states
