"""The CUDA path. These skip without a GPU."""

from dataclasses import replace

import pytest
import torch

import petlesion
from benchmarks.measure import dice
from benchmarks.stock_folder import stock_network
from petlesion.engine.device import choose_backend
from petlesion.engine.host import tuned
from petlesion.engine.kernels.layers import channels_last
from petlesion.engine.kernels.norms import GpuNorm
from petlesion.engine.network import build, forward
from petlesion.engine.passes import Passes
from petlesion.models.importer import Source, import_bundle
from petlesion.simulator import simulate
from test.helpers import PLAIN, TINY, needs_data, needs_gpu, phantom, random_results, real_scan

pytestmark = needs_gpu


@pytest.mark.parametrize(("precision", "least"), [("auto", 0.99), ("fp32", 0.999)])
@pytest.mark.parametrize("effort", ["full", "fast"])
def test_the_demo_agrees_with_the_cpu(demo_model, precision, least, effort):
    study = simulate("psma", 3, lesions=5, field_mm=(250, 650))
    pet, ct = study.pet.to_image(), study.ct.to_image()
    gpu = petlesion.segment(pet, ct, model=demo_model, precision=precision, effort=effort)
    cpu = petlesion.segment(pet, ct, model=demo_model, device="cpu", precision="fp32", effort=effort)
    assert gpu.provenance.device.startswith("cuda")
    assert cpu.lesions and gpu.warnings == cpu.warnings
    assert dice(gpu.mask, cpu.mask) >= least


@needs_data
def test_a_real_scan_agrees_with_the_cpu(reference_model):
    scan = real_scan("sarcoma/sts_002")
    cpu = petlesion.segment(*scan, model=reference_model, device="cpu", precision="fp32")
    assert dice(petlesion.segment(*scan, model=reference_model).mask, cpu.mask) >= 0.99


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("shape", [(32, 128, 128, 128), (6, 101, 127, 31), (320, 4, 4, 4), (32, 400, 400)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 50), (1e-3, 0), (5000, 30_000)])
@torch.inference_mode()
def test_the_norm_of_a_tile_that_is_mostly_air(dtype, shape, scale, offset):
    """Up to the largest values that fp16 holds, and with a mean far above the spread."""
    torch.manual_seed(0)
    features = torch.randn(2, *shape, device="cuda")
    features[..., : 3 * shape[-1] // 4] = 0.5
    features = channels_last((features * scale + offset).clamp(max=65_000).to(dtype))
    stock = torch.nn.InstanceNorm3d(shape[0], affine=True, device="cuda")
    result, exact = GpuNorm(stock, slope=1)(features), torch.nn.functional.instance_norm(features.double())
    assert (result - exact).norm() / exact.norm() < 1e-3


@pytest.mark.parametrize("kind", ["plain", "residual"])
@pytest.mark.parametrize(("precision", "most"), [("auto", 0.01), ("fp32", 1e-4)])
def test_the_tuned_layers_agree_with_stocks_in_fp64(kind, precision, most):
    config = replace(TINY, tile=(24, 40, 28), architecture=replace(PLAIN, kind=kind, features=(6, 20, 32)))
    stock, backend = stock_network(config), choose_backend("cuda", precision)
    tiles = torch.randn(2, config.inputs, *config.tile)
    with tuned(backend):
        result = forward(build(config, lambda _: dict(stock.named_parameters()), backend), backend, tiles).cpu()
    exact = stock.double()(tiles.double())
    exact = exact - exact[:, :1]
    assert (result - exact).norm() / exact.norm() < most


@pytest.fixture
def memory_cap():
    def cap(megabytes):
        torch.cuda.empty_cache()
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + megabytes * 2**20) / total)

    yield cap
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_running_out_of_memory_changes_nothing(tmp_path, memory_cap, monkeypatch):
    config = replace(TINY, spacing_mm=(2.0, 2.0, 2.0), tile=(64, 64, 64), mirror_axes=(0, 1, 2), classes=6)
    import_bundle(tmp_path / "b", {"both": [Source(random_results(tmp_path / "r", config, 1), config.channels)]})
    model, scan = petlesion.load_model(tmp_path / "b"), phantom((120, 60, 70))
    states, run = [], Passes.run

    def recording(self, tile, passes):
        run(self, tile, passes)
        states.append((self.batch, self.votes.sums.device.type))

    monkeypatch.setattr(Passes, "run", recording)
    roomy, seen = petlesion.segment(*scan, model=model, precision="fp32"), {states[-1]}
    for megabytes in (600, 450, 350, 200):
        memory_cap(megabytes)
        assert dice(petlesion.segment(*scan, model=model, precision="fp32").mask, roomy.mask) >= 0.9999
        seen.add(states[-1])
    assert (8, "cuda") in seen
    assert any(batch < 8 and place == "cuda" for batch, place in seen), seen
    assert any(place == "cpu" for _, place in seen), seen
    memory_cap(4)
    last = petlesion.segment(*scan, model=model, precision="fp32")
    assert dice(last.mask, roomy.mask) >= 0.999 and "the CPU took over" in last.warnings[-1]
