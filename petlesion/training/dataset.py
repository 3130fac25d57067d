"""Checking the cases, and writing them in nnU-Net's raw layout with the channels that inference will make."""

import hashlib
import json
import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from petlesion.analysis.channels import crop_box, window
from petlesion.core.errors import InputError
from petlesion.lesions.components import find_components
from petlesion.models.bundle import Model
from petlesion.scans.images import SUFFIXES
from petlesion.scans.volume import Volume
from petlesion.scans.writing import write_image
from petlesion.simulator.labels import LABELS
from petlesion.training.cases import TrainingCase, five_folds
from petlesion.training.organs import read_organs, run_organ_model, run_totalsegmentator
from petlesion.training.recipe import Recipe
from petlesion.training.workspace import Workspace

log = logging.getLogger(__name__)

_ENDING = ".nrrd"


def _classes(recipe: Recipe) -> dict[str, int]:
    return {name: number for number, name in enumerate(("background", "lesion", *recipe.organs))}


def _inspect(recipe: Recipe, case: TrainingCase) -> int | str:
    """The case's number of lesions, or what is wrong with it."""
    if case.study is None:
        return 0  # The simulator draws its lesions at random, so there is nothing to stratify.
    try:
        if recipe.classifier and case.tracer is None:
            raise InputError("Its tracer is unknown; prefix its name with fdg_ or psma_, or add the column tracer.")
        scan, labels = case.read()
        if scan.ct is None and (recipe.organs or any(channel.startswith("ct") for channel in recipe.channels)):
            raise InputError("It has no CT.")
    except InputError as error:
        return f"{case.id}: {error}"
    return len(find_components(labels.array))


def check_cases(recipe: Recipe, cases: Sequence[TrainingCase], pool: Executor) -> dict[str, int]:
    """Each case's number of lesions. Every bad case is named before anything is trained."""
    found = list(pool.map(partial(_inspect, recipe), cases))
    if problems := [text for text in found if isinstance(text, str)]:
        for text in problems:
            log.warning("%s", text)
        raise InputError(f"{len(problems)} of {len(cases)} cases cannot be used, such as {problems[0]}")
    return {case.id: int(count) for case, count in zip(cases, found, strict=True)}


def organ_file(case: TrainingCase, given: Path | Model | None, work: Path, device: str) -> Path:
    """The case's organ map: the user's, or else one made now or earlier, by their model or by TotalSegmentator."""
    if isinstance(given, Path):
        for path in (given / f"{case.id}{suffix}" for suffix in ("", *SUFFIXES)):
            if path.exists():
                return path
        raise InputError(f"{given} has no organ labels for {case.id}; add them under that name.")
    assert case.study is not None
    maker = f"-{given.sha256[:8]}" if given else ""
    cached = work / "organs" / f"{case.id}-{case.study.fingerprint()[:8]}{maker}.nii.gz"
    if not cached.exists():
        log.info("Segmenting the organs of %s", case.id)
        ct = case.read()[0].ct
        assert ct is not None
        if given:
            run_organ_model(given, ct, cached, device)
        else:
            run_totalsegmentator(ct, cached, work / "totalsegmentator", device)
    return cached


def _write_case(workspace: Workspace, recipe: Recipe, name: str, case: TrainingCase, organs: Path | None) -> None:
    scan, volume = case.read()
    labels = volume.array
    if organs:
        labels = np.where(labels > 0, labels, read_organs(organs, scan.pet.grid))
    suv = torch.from_numpy(scan.pet.array)
    box = crop_box(suv, recipe.crop_suv)
    hu = None if scan.ct_on_pet is None else torch.from_numpy(scan.ct_on_pet.array)[box]
    classes = _classes(recipe)
    arrays = {f"labelsTr/{name}": np.array([classes.get(label, 0) for label in LABELS], np.uint8)[labels[box]]}
    for number, channel in enumerate(recipe.channels):
        arrays[f"imagesTr/{name}_{number:04}"] = window(channel, suv[box], hu).values().numpy()
    origin = scan.pet.grid.to_world(np.array([side.start for side in box[::-1]]))
    for stem, array in arrays.items():
        path = workspace.raw / f"{stem}{_ENDING}"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_image(
            Volume(array, replace(scan.pet.grid, size_xyz=array.shape[::-1], origin_lps=origin)).to_image(), path
        )


def dataset_key(recipe: Recipe, cases: Sequence[TrainingCase]) -> str:
    """Equal for recipes and data that can share a workspace."""
    inputs = recipe.model_dump_json(include={"channels", "pet_normalisation", "crop_suv", "organs"})
    masks = [case.mask and case.mask.exists() and case.mask.stat().st_mtime_ns for case in cases]
    data = [(case.id, case.patient, case.diagnosis, case.study and case.study.fingerprint()) for case in cases]
    return hashlib.sha256(ascii((inputs, data, masks)).encode()).hexdigest()


def write_dataset(
    workspace: Workspace,
    recipe: Recipe,
    cases: Sequence[TrainingCase],
    lesion_counts: dict[str, int],
    organs: dict[str, Path],
    pool: Executor,
) -> None:
    folds = five_folds(cases, [lesion_counts[case.id] for case in cases])
    names = [f"case{number:05}" for number in range(len(cases))]
    list(pool.map(partial(_write_case, workspace, recipe), names, cases, [organs.get(case.id) for case in cases]))
    # nnU-Net gives a channel called CT a fixed normalisation, and any other a z-score.
    is_fixed = [channel.startswith("ct") or recipe.pet_normalisation == "fixed" for channel in recipe.channels]
    description = {
        "channel_names": {number: "CT" if fixed else "PET" for number, fixed in enumerate(is_fixed)},
        "labels": _classes(recipe),
        "numTraining": len(names),
        "file_ending": _ENDING,
        "overwrite_image_reader_writer": "SimpleITKIO",  # The default turns to RAS, and the papers trained on LAS.
        "cases": {name: {"id": case.id, "fold": fold} for name, case, fold in zip(names, cases, folds, strict=True)},
    }
    (workspace.raw / "dataset.json").write_text(json.dumps(description, indent=1))
    held_out = [{name for name, own in zip(names, folds, strict=True) if own == fold} for fold in range(5)]
    splits = [{"train": sorted(set(names) - fold), "val": sorted(fold)} for fold in held_out]
    workspace.preprocessed.mkdir(parents=True, exist_ok=True)
    (workspace.preprocessed / "splits_final.json").write_text(json.dumps(splits))
