"""Time petlesion beside stock nnU-Net, whole process, with the same crop, weights, folds and mirrors."""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk
import torch

from benchmarks import workloads, yardstick
from benchmarks.measure import dice, measure
from benchmarks.stock_folder import write_member
from petlesion.models.locate import load_model

_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
_OUR_RUNS = {
    "full": [],
    "fast": ["--effort", "fast"],
    "fp32": ["--precision", "fp32"],
    "int8": ["--precision", "int8"],
    "cpu": ["--device", "cpu"],
}
_STOCK_RUNS = {"stock": {}, "stock-allocator": _KEEP_FREED_MEMORY, "stock-streaming": {}}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="standard", help="a model, yardstick, or standard or winner (random)")
    parser.add_argument("--tracer", choices=["fdg", "psma"], help="without it, the classifier runs and is timed")
    parser.add_argument("--pet", type=Path, help="your own scan; without it, fdg-body from the test data")
    parser.add_argument("--ct", type=Path)
    parser.add_argument("--grid", choices=workloads.GRIDS, default="fdg-median", help="for fdg-body")
    parser.add_argument("--folds", type=int, default=6, help="of those three")
    parser.add_argument("--mirror-axes", type=int, default=3, help="how many, with those three")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--runs", nargs="+", choices=[*_OUR_RUNS, *_STOCK_RUNS], default=["full", "stock"])
    arguments = parser.parse_args()
    if bool(arguments.pet) != bool(arguments.ct):
        parser.error("give both --pet and --ct")
    return arguments


def _stock_settings(bundle: Path, tracer: str, device: str, folder: Path) -> dict[str, object]:
    (member,) = load_model(bundle).manifest.members("psma" if tracer == "psma" else "fdg")
    config = member.configuration
    if not folder.exists():
        write_member(folder, bundle, member)
    settings = {"channels": config.channels, "crop_suv": config.crop_suv, "lesion_label": config.lesion_label}
    return settings | {"folder": str(folder), "orientation": member.orientation, "device": device}


def compare(arguments: argparse.Namespace, scratch: Path) -> None:
    if arguments.model in ("standard", "winner", "yardstick"):
        config = workloads.winner() if arguments.model == "winner" else workloads.STANDARD
        config = replace(config, mirror_axes=config.mirror_axes[: arguments.mirror_axes])
        if arguments.model == "yardstick":
            bundle = workloads.write_bundle(scratch / "bundle", config, yardstick.trained_folds(arguments.folds))
        else:
            bundle = workloads.write_random_bundle(scratch / "bundle", config, arguments.folds)
    else:
        bundle = load_model(arguments.model).folder
    if arguments.pet:
        pet, ct = arguments.pet.resolve(), arguments.ct.resolve()
    else:
        pet, ct = workloads.write_case(scratch / "input", *workloads.GRIDS[arguments.grid])

    tracer, rows = arguments.tracer, []
    for number, name in enumerate(sorted(arguments.runs, key=lambda name: name in _STOCK_RUNS)):
        output = scratch / str(number)
        output.mkdir()
        if name in _OUR_RUNS:
            command = [
                "-m",
                "petlesion",
                "segment",
                "--pet",
                pet,
                "--ct",
                ct,
                "-o",
                output,
                "--model",
                bundle,
            ]
            command += [
                "--tracer",
                arguments.tracer or "auto",
                "--device",
                arguments.device,
                "--no-postprocess",
            ]
            command += _OUR_RUNS[name]
        else:
            settings = _stock_settings(bundle, tracer, arguments.device, scratch / "stock")
            settings["streaming"] = name == "stock-streaming"
            command = ["-m", "benchmarks.stock", pet, ct, output, json.dumps(settings)]
        measured = measure(command, _STOCK_RUNS.get(name, {}), gpu=arguments.device == "cuda")
        record = json.loads((output / "result.json").read_bytes())
        tracer = record.get("tracer") or tracer
        stages = ", ".join(f"{stage} {spent:.2f}" for stage, spent in record["seconds"].items() if stage != "total")
        passes = (
            "{passes_done} of {passes_planned} passes in {precision}, {totals[volume_ml]:.0f} ml; ".format(**record)
            if name in _OUR_RUNS
            else ""
        )
        print(f"{name}: {passes}{stages}", flush=True)
        rows.append((name, measured, record["seconds"]["network"], sitk.ReadImage(output / "mask.nii.gz")))

    base_name, base, _, base_mask = next((row for row in rows if row[0] == "stock"), rows[0])
    print(
        f"\n| Run | Seconds | Network | The rest | Host GB | GPU GB | Speed, {base_name} = 1 | Dice with {base_name} |"
    )
    print("| --- " * 8 + "|")
    for name, run, network, mask in rows:
        gpu = "" if run.gpu_gb is None else f"{run.gpu_gb:.1f}"
        print(
            f"| {name} | {run.seconds:.1f} | {network:.1f} | {run.seconds - network:.1f} | {run.host_gb:.1f} | {gpu} "
            f"| {base.seconds / run.seconds:.2f} | {dice(mask, base_mask):.4f} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        compare(_arguments(), Path(folder))
