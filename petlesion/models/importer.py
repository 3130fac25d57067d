"""Turning nnU-Net results folders into a bundle."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from torch import Tensor

from petlesion.core.errors import ModelError
from petlesion.core.files import staged_folder
from petlesion.engine.network import skeleton
from petlesion.models.channels import check_channels
from petlesion.models.checkpoints import SUFFIXES, find_checkpoint, read_checkpoint, weights_for
from petlesion.models.manifest import Manifest, Member, WeightsFile, Zoom, first_problem
from petlesion.models.mip_cnn import MipCnn
from petlesion.models.plans import Json, reader_orientation, translate
from petlesion.models.weights import write_weights
from petlesion.scans.volume import ORIENTATION

# Stands in until the folds are converted, so that every other field is checked before that slow step.
_PENDING = WeightsFile(file="pending.safetensors", sha256="0" * 64)


@dataclass(frozen=True)
class Source:
    """One nnU-Net results folder, and what it does not record about its own inputs."""

    folder: Path
    channels: Sequence[str]
    crop_suv: float | None = None
    lesion_label: int | None = 1  # None in an organ model.
    orientation: str | None = None  # None: that of the plans' reader if it reorients, or else autoPET's.
    checkpoint: str = "checkpoint_final"  # Without a suffix, in either of nnU-Net's formats.
    folds: Sequence[str] | None = None  # None: every fold present.
    mirror_axes: Sequence[int] | None = None  # None: those that it was trained with.
    blend_weight: float = 1.0
    previous: Source | None = None  # A cascade's first stage.
    tile_step: float = 0.5
    zoom: Zoom | None = None
    label_names: Sequence[str] = ()  # For the labels from 1, in place of those in dataset.json.


def import_bundle(
    bundle: Path,
    ensembles: Mapping[str, Sequence[Source]],
    *,
    classifier: Path | None = None,
    half: bool = False,
    **about: Any,
) -> Manifest:
    """Write a bundle whose `ensembles` are keyed "fdg" and "psma", or "both".

    `half` stores the weights as fp16, and `about` holds the manifest's other fields.
    """
    try:
        with staged_folder(bundle) as staged:
            manifest = Manifest.model_validate(
                {
                    "name": bundle.resolve().name,
                    "classifier": _import_classifier(classifier, staged, half) if classifier else (),
                    "ensembles": {
                        tracer: [_import_member(s, staged, f"{tracer}-{n}", half) for n, s in enumerate(sources)]
                        for tracer, sources in ensembles.items()
                    },
                    **about,
                }
            )
            manifest.write(staged)
    except ValidationError as error:
        raise ModelError(f"Cannot make {bundle} from these options and plans ({first_problem(error)}).") from error
    return manifest


def _visible(paths: Any, root: Path) -> list[Path]:
    """Sorted, and without the hidden files and resource forks that archives pick up."""
    hidden = (".", "__MACOSX")
    return sorted(p for p in paths if not any(part.startswith(hidden) for part in p.relative_to(root).parts))


def _results_folder(root: Path) -> Path:
    if (root / "plans.json").is_file():
        return root
    found = [path.parent for path in _visible(root.rglob("plans.json"), root)]
    if not found:
        raise ModelError(f"{root} holds no plans.json; name the nnU-Net folder that has the fold_* folders.")
    if len(found) > 1:
        raise ModelError(f"{root} holds {len(found)} models; name one of {', '.join(map(str, found))}.")
    return found[0]


def _checkpoints(folder: Path, source: Source) -> list[Path]:
    if source.folds is None:
        folds = [path for path in sorted(folder.glob("fold_*")) if _checkpoint_names(path)]
    else:
        folds = [folder / f"fold_{fold}" for fold in dict.fromkeys(source.folds)]
    if not folds:
        raise ModelError(f"{folder} has no fold_* folder with a checkpoint; train or copy the folds first.")
    return [_checkpoint(fold, source.checkpoint) for fold in folds]


def _checkpoint(fold: Path, name: str) -> Path:
    if path := find_checkpoint(fold, name):
        return path
    present = ", ".join(_checkpoint_names(fold)) or "none"
    raise ModelError(f"{fold} has no {name} (it has {present}); choose other folds or files.")


def _checkpoint_names(fold: Path) -> list[str]:
    return sorted(path.name for path in fold.glob("*") if path.suffix in SUFFIXES)


def _read_json(path: Path) -> Json:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot read {path} ({error}); copy it from nnU-Net's results again.") from error


def _labels(dataset: Json, names: Sequence[str]) -> dict[str, int]:
    labels = {name: value for name, value in dataset["labels"].items() if name != "ignore"}
    if any(isinstance(value, list) and len(value) > 1 for value in labels.values()):
        raise ValueError("its labels are overlapping regions, and the engine runs only exclusive classes")
    numbers = {name: int(value[0] if isinstance(value, list) else value) for name, value in labels.items()}
    return {names[label - 1] if 0 < label <= len(names) else name: label for name, label in numbers.items()}


def _describe(folder: Path, source: Source, checkpoint: Json, previous: Member | None) -> Member:
    plans, dataset = _read_json(folder / "plans.json"), _read_json(folder / "dataset.json")
    mirror_axes = source.mirror_axes
    if mirror_axes is None:
        mirror_axes = checkpoint.get("inference_allowed_mirroring_axes") or ()
    try:
        check_channels(source.channels, dataset, plans)
        labels = _labels(dataset, source.label_names)
        configuration = translate(plans, checkpoint["init_args"]["configuration"])
    except KeyError as error:
        raise ModelError(f"Cannot import {folder}: its plans, dataset or checkpoint lack {error}.") from error
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        raise ModelError(f"Cannot import {folder}: {error}.") from error
    configuration |= {
        "channels": source.channels,
        "crop_suv": source.crop_suv,
        "mirror_axes": mirror_axes,
        "classes": len(set(labels.values())),
        "lesion_label": source.lesion_label,
    }
    return Member.model_validate(
        {
            "name": folder.name,
            "blend_weight": source.blend_weight,
            "orientation": source.orientation or reader_orientation(plans) or ORIENTATION,
            "labels": labels,
            "configuration": configuration,
            "folds": [_PENDING],
            "previous": previous,
            "tile_step": source.tile_step,
            "zoom": source.zoom,
        }
    )


def _import_member(source: Source, bundle: Path, prefix: str, half: bool) -> Member:
    folder = _results_folder(source.folder)
    previous = _import_member(source.previous, bundle, f"{prefix}-first", half) if source.previous else None
    files = []
    for path in _checkpoints(folder, source):
        checkpoint = read_checkpoint(path)
        member = _describe(folder, source, checkpoint, previous)
        weights = weights_for(skeleton(member.configuration), checkpoint.get("network_weights", {}), path)
        files.append(_store(bundle / f"{prefix}-{path.parent.name}.safetensors", weights, half))
    return member.model_copy(update={"folds": tuple(files)})


def _import_classifier(source: Path, bundle: Path, half: bool) -> list[WeightsFile]:
    paths = [source] if source.is_file() else _visible(source.rglob("*.pth"), source)
    if not paths:
        raise ModelError(f"{source} holds no .pth file; name the folder with the classifier's weights.")
    return [
        _store(bundle / f"classifier-{n}.safetensors", weights_for(MipCnn(), read_checkpoint(path), path), half)
        for n, path in enumerate(paths)
    ]


def _store(path: Path, weights: Mapping[str, Tensor], half: bool) -> WeightsFile:
    return write_weights(path, {name: values.half() if half else values for name, values in weights.items()})
