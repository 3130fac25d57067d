"""How far `--effort fast` strays from full effort with trained models, and how many passes it saves."""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import petlesion
from benchmarks import yardstick
from benchmarks.measure import dice
from benchmarks.workloads import DATA, STANDARD, write_bundle
from petlesion.core.options import TRACERS
from petlesion.models.bundle import Model
from petlesion.models.importer import Source, import_bundle
from petlesion.scans.images import ImageSource
from petlesion.simulator import simulate

Cases = Iterator[tuple[str, ImageSource, ImageSource]]


def real(folders: list[Path]) -> Cases:
    return ((folder.name, folder / "pet.nii.gz", folder / "ct.nii.gz") for folder in folders)


def whole_bodies(seeds: range) -> Cases:
    yield from real([DATA / "scans" / "fdg-body"])
    for seed in seeds:
        study = simulate(TRACERS[seed % 2], seed, field_mm=(-150, 880))
        yield f"simulated {seed}", study.pet.to_image(), study.ct.to_image()


def report(model: Model, cases: Cases) -> None:
    rows = []
    for name, pet, ct in cases:
        full, fast = (petlesion.segment(pet, ct, model=model, effort=effort) for effort in ("full", "fast"))
        sizeable = [full.map.regions[lesion.number] for lesion in full.lesions if lesion.volume_ml >= 0.5]
        lost = sum(not fast.map.numbers_at(region.flat).any() for region in sizeable)
        rows.append((dice(full.mask, fast.mask), lost, fast.provenance.passes_done, fast.provenance.passes_planned))
        share = fast.provenance.passes_done / fast.provenance.passes_planned
        print(f"{name}: {full.summary()}; Dice {rows[-1][0]:.4f}, {lost} lost, {share:.0%} of the passes", flush=True)
    scores, lost_counts, done, planned = np.transpose(rows)
    print(f"{model.manifest.name}: Dice {scores.mean():.4f}, at least {scores.min():.4f}; {lost_counts.sum():.0f} lost")
    print(f"Passes: {done.sum() / planned.sum():.0%} in all, at most {(done / planned).max():.0%}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulated", type=int, default=32, help="how many whole bodies")
    parser.add_argument("--sarcomas", type=int, default=24)
    parser.add_argument("--yardstick", action="store_true", help="run the full-size network, not the small ones")
    arguments = parser.parse_args()
    logging.getLogger("petlesion").setLevel(logging.ERROR)  # The demo warns on every scan.
    bodies = whole_bodies(range(5000, 5000 + arguments.simulated))  # The rule was tuned on others.
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.yardstick:
            bundle = write_bundle(Path(scratch, "yardstick"), STANDARD, yardstick.trained_folds(6))
            report(petlesion.load_model(bundle), bodies)
            return
        report(petlesion.load_model("demo"), bodies)
        report(petlesion.load_model("demo"), real([DATA / "scans" / "fdg-lung"]))
        bundle = Path(scratch, "reference")
        import_bundle(bundle, {"both": [Source(DATA / "nnunet-2.4.2", STANDARD.channels, crop_suv=0.1)]})
        report(petlesion.load_model(bundle), real(sorted((DATA / "sarcoma").iterdir())[: arguments.sarcomas]))


if __name__ == "__main__":
    main()
