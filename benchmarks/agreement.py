"""Train a network as wide as the standard one's first four stages, and compare its masks with stock nnU-Net's.

The other trained models at hand are too narrow to take the engine's Winograd convolutions.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import petlesion
from benchmarks.measure import dice, measure
from benchmarks.sarcoma import split_patients
from benchmarks.stock import stock_mask
from benchmarks.stock_folder import write_member

RECIPE = """
extends = "unet-3d"
trainer = { epochs = 10, iterations = 80, optimiser = "adamw", learning_rate = 0.002, augmentation = "mirror" }
networks.unet-3d = { tile = [32, 32, 32], features = [32, 64, 128, 256], folds = ["all"] }
"""


def main(folder: Path, scratch: Path) -> None:
    held_out = split_patients(folder)
    if not (folder / "wide").exists():
        (folder / "wide.toml").write_text(RECIPE)
        measure(["-m", "petlesion", "train", "wide.toml", "train.csv", "-o", "wide", "--work", "work"], folder=folder)
    model = petlesion.load_model(folder / "wide")
    (member,) = model.manifest.members(None)
    write_member(scratch / "stock", model.folder, member)
    scores: dict[str, list[float]] = {}
    for case in held_out:
        pet, ct = (sitk.ReadImage(case / f"{kind}.nii.gz") for kind in ("pet", "ct"))
        theirs = stock_mask(scratch / "stock", pet, ct, member.configuration.channels)
        for ours in (petlesion.segment(pet, ct, model=model, precision=precision) for precision in ("auto", "fp32")):
            scores.setdefault(ours.precision, []).append(dice(ours.mask, theirs))
    for precision, values in scores.items():
        print(f"{precision}: mean Dice {np.mean(values):.4f}, at least {min(values):.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else "out/agreement").resolve(), Path(temporary))
