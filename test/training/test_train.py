"""Every recipe, trained for a few steps on phantoms."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
import SimpleITK as sitk
import torch

import petlesion
from benchmarks.measure import ROOT, dice
from benchmarks.stock import stock_mask
from petlesion.models.checkpoints import read_checkpoint
from petlesion.training.workspace import Workspace
from test.helpers import array, phantom

pytestmark = pytest.mark.training

PRESET = """
trainer = { epochs = 3, iterations = 75, augmentation = "mirror", seed = 0 }
network = { features = [8, 8, 8], folds = ["all"] }
network_3d = { tile = [16, 16, 16], batch_size = 2 }
network_2d = { tile = [16, 16], batch_size = 8 }
"""


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    """nnU-Net does not seed its augmentation workers."""
    monkeypatch.setenv("nnUNet_n_proc_DA", "0")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """autoPET III's layout, with TotalSegmentator's output beside it."""
    root = tmp_path_factory.mktemp("training")
    for number in range(10):
        name, (pet, ct) = f"{('fdg', 'psma')[number % 2]}_p{number}_a study", phantom(seed=number)
        files = {f"data/imagesTr/{name}_0000": ct, f"data/imagesTr/{name}_0001": pet, f"data/labelsTr/{name}": pet > 3}
        for stem, image in (files | {f"organs/{name}": (ct > 100) * 5}).items():
            (root / stem).parent.mkdir(parents=True, exist_ok=True)
            sitk.WriteImage(image, root / f"{stem}.nii.gz")
    (root / "preset.toml").write_text(PRESET)
    return root


def arguments(root, recipe, work="work"):
    return [
        "train",
        recipe,
        root / "data",
        "-o",
        root / f"bundle-{recipe}",
        "--work",
        root / work,
        "--preset",
        root / "preset.toml",
    ]


def trained(command, root, recipe, *more, work="work", scan=None):
    if not (root / f"bundle-{recipe}").exists():
        status, _, log = command(*arguments(root, recipe, work), *more)
        assert status == 0, log
    scan = scan or phantom(seed=99)
    return petlesion.segment(*scan, model=root / f"bundle-{recipe}", precision="fp32", postprocess=False)


def test_a_killed_training_resumes_to_the_same_weights(command, root):
    assert command(*arguments(root, "unet-3d"), "--step", "prepare")[0] == 0
    space = Workspace(root / "work" / "both")
    step = [sys.executable, "-m", "petlesion", *arguments(root, "unet-3d"), "--step", "both/unet-3d/all"]
    with subprocess.Popen(step, start_new_session=True) as process:
        while not space.checkpoint("unet-3d", "all", "latest") and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    assert not space.checkpoint("unet-3d", "all")
    latest = read_checkpoint(space.checkpoint("unet-3d", "all", "latest"))
    assert latest["optimizer_state"]["param_groups"][0]["momentum"] == 0.95
    assert "not finished" in command(*arguments(root, "unet-3d"), "--step", "export")[2]
    assert trained(command, root, "unet-3d").provenance.passes_done
    assert (root / "work" / "both" / "unet-3d-all.log").read_text().count("Epoch 0\n") <= 1
    checkpoint = read_checkpoint(space.finished("unet-3d", "all"))
    assert len(checkpoint["logging"]["train_losses"]) == 3
    assert all(
        command(*arguments(root, "unet-3d", "unbroken"), "--step", name)[0] == 0 for name in ("prepare", step[-1])
    )
    unbroken = read_checkpoint(Workspace(root / "unbroken" / "both").finished("unet-3d", "all"))
    torch.testing.assert_close(checkpoint["network_weights"], unbroken["network_weights"], rtol=0, atol=0)


@pytest.mark.parametrize("recipe", ["joint", "resunet-fullres", "resunet-lowres", "unet-2d", "cascade", "baseline"])
def test_each_system_learns_the_phantom(command, root, recipe):
    result = trained(command, root, recipe, "--jobs", 2)
    assert dice(result.mask, phantom(seed=99)[0] > 3) > 0.5
    weights = [member.blend_weight for member in petlesion.load_model(root / f"bundle-{recipe}").manifest.members(None)]
    assert weights == ([0.55, 0.45] if recipe == "joint" else [1])


def test_the_2d_model_and_the_cascade_agree_with_stock(command, root, monkeypatch):
    monkeypatch.setenv("nnUNet_extTrainer", str(ROOT / "petlesion" / "training" / "trainers"))
    # Stock sums in fp16, which flips the odd voxel, so the lesion must be large enough for that to count little.
    scan = phantom((60, 44, 56), seed=99)
    flat, cascade = (trained(command, root, recipe, scan=scan).mask for recipe in ("unet-2d", "cascade"))

    def stock(network, **options):
        return stock_mask(Workspace(root / "work" / "both").results(network), *scan, ("ct", "pet"), **options)

    assert array(flat).any() and dice(flat, stock("unet-2d")) >= 0.999
    assert array(cascade).any() and dice(cascade, stock("cascade", previous_mask=stock("resunet-lowres"))) >= 0.999


def test_tracer_frontier(command, root):
    result = trained(command, root, "tracer-frontier", "--organs", root / "organs", "--jobs", 2, work="frontier")
    manifest = petlesion.load_model(root / "bundle-tracer-frontier").manifest
    fdg, psma = (manifest.members(tracer)[0] for tracer in ("fdg", "psma"))
    assert (fdg.configuration.spacing_mm, psma.configuration.spacing_mm) == ((3.3, 3.3, 3.3), (6, 5, 4))
    assert (fdg.labels["lungs"], len(manifest.classifier), len(result.provenance.classifier_votes)) == (12, 5, 5)
    assert len(json.loads((root / "frontier" / "classifier" / "accuracy.json").read_text())["folds"]) == 5
    labels = array(sitk.ReadImage(Workspace(root / "frontier" / "fdg").raw / "labelsTr" / "case00000.nrrd"))
    assert (labels == 1).sum() == array(phantom()[0] > 3).sum() and (labels == 3).any()  # The lesion is on top.


def test_the_demo_recipe_with_nnunets_augmentation_and_the_best_fold(command, tmp_path):
    (tmp_path / "brief.toml").write_text(
        'extends = "demo"\nsimulation = { studies = 5, classifier_studies = 5 }\nclassifier = { epochs = 1 }\n'
        'trainer = { epochs = 1, warm_epochs = 1, iterations = 2, augmentation = "nnunet", seed = 0 }\n'
        'networks.demo = { folds = ["all", "3"], best_folds = 1, spacing_mm = [12, 12, 12], tile = [16, 16, 16] }\n'
    )
    status, _, log = command(
        "train", tmp_path / "brief.toml", "-o", tmp_path / "bundle", "--work", tmp_path / "work", "--jobs", 2
    )
    assert status == 0, log
    result = petlesion.segment(*phantom(), model=tmp_path / "bundle")
    assert result.note and [
        fold.file for fold in petlesion.load_model(tmp_path / "bundle").manifest.members("psma")[0].folds
    ] == ["psma-0-fold_3.safetensors"]
