"""nnU-Net 2.9's checkpoints, as it writes them itself."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from nnunetv2.utilities.checkpoints import save_checkpoint_file

from benchmarks.stock_folder import stock_network, write_stock_folder
from petlesion import ModelError
from petlesion.engine.spec import Architecture
from petlesion.models.importer import Source, import_bundle
from test.helpers import TINY, random_results

CONFIG = replace(TINY, architecture=Architecture("plain", (2, 3), ((3, 3, 3),) * 2, ((1,) * 3, (2,) * 3), (1, 1), (1,)))


def counting_network():
    network = stock_network(CONFIG)
    for start, values in enumerate(network.parameters()):
        values.data = torch.arange(start, start + values.numel()).float().view_as(values)
    return network


def imported(results, name, **options):
    source = Source(results, CONFIG.channels, 0.1, **options)
    return import_bundle(results.with_name(name), {"both": [source]}).members(None)[0]


@pytest.fixture
def results(tmp_path):
    """With an older training's .pth file beside the checkpoint."""
    folder = random_results(tmp_path / "new" / "results", CONFIG, folds=1)
    checkpoint = {
        "network_weights": counting_network().state_dict(),
        "optimizer_state": {"state": {0: {"momentum_buffer": torch.ones(2)}}},
        "logging": {"mean_fg_dice": [np.float32(0.5), np.float32("nan")]},
        "_best_ema": np.float64(0.5),
        "init_args": {"configuration": "only", "fold": 0, "device": torch.device("cuda")},
        "trainer_name": "nnUNetTrainer",
        "inference_allowed_mirroring_axes": CONFIG.mirror_axes,
    }
    save_checkpoint_file(checkpoint, str(folder / "fold_0" / "checkpoint_final.safetensors"))
    return folder


def test_it_gives_the_bundle_that_the_same_weights_give_as_pth(results, tmp_path):
    expected = imported(write_stock_folder(tmp_path / "results", CONFIG, [counting_network().state_dict()]), "old")
    assert imported(results, "beside-pth") == expected
    assert imported(results, "pth-by-name", checkpoint="checkpoint_final.pth").folds != expected.folds
    (results / "fold_0" / "checkpoint_final.pth").unlink()
    assert imported(results, "alone") == expected


def test_one_that_is_cut_short_is_refused(results):
    path = results / "fold_0" / "checkpoint_final.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ModelError, match="is truncated"):
        imported(results, "bundle")
