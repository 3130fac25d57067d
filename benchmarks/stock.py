"""Stock nnU-Net on a PET/CT, as a challenge entry runs it: the yardstick for speed and the oracle for tests.

It uses nothing of petlesion. Every stage runs in this one process, which is quicker than `nnUNetv2_predict`
with its worker processes.
"""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import torch
from nnunetv2.inference.export_prediction import convert_predicted_logits_to_segmentation_with_correct_shape
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.utilities.label_handling.label_handling import convert_labelmap_to_one_hot

_WINDOWS = {"ct-window": (-300, 400), "pet-window": (0, 20)}


def stock_mask(
    folder: str | Path,
    pet: sitk.Image,
    ct: sitk.Image | None,
    channels: Sequence[str],
    *,
    crop_suv: float | None = None,
    lesion_label: int = 1,
    orientation: str = "LAS",
    device: str = "cpu",
    previous_mask: sitk.Image | None = None,
    streaming: bool = False,
    marks: dict[str, float] | None = None,
) -> sitk.Image:
    """The lesion mask on the PET's grid. `marks` receives the time at which each stage ended.

    `streaming` is as in `nnUNetv2_predict_streaming`. Its stages overlap, so they all count as the network.
    """
    marks = {} if marks is None else marks
    predictor = _predictor_class(streaming)(device=torch.device(device), allow_tqdm=False)
    folds = sorted(path.name.removeprefix("fold_") for path in Path(folder).glob("fold_*"))
    predictor.initialize_from_trained_model_folder(str(folder), folds)
    marks["load"] = time.monotonic()

    turned = sitk.DICOMOrient(pet, orientation)
    arrays = {"pet": sitk.GetArrayFromImage(turned)}
    if ct is not None:
        if ct.GetSize() != pet.GetSize():
            ct = sitk.Resample(ct, pet, defaultPixelValue=-1000, outputPixelType=sitk.sitkFloat32)
        arrays["ct"] = sitk.GetArrayFromImage(sitk.DICOMOrient(ct, orientation))
    box: tuple[slice, ...] = (slice(None),)
    if crop_suv is not None:
        box = tuple(slice(index.min(), index.max() + 1) for index in np.nonzero(arrays["pet"] > crop_suv))
    sources = [(name, arrays[name.removesuffix("-window")][box]) for name in channels]
    data = np.stack([values.clip(*_WINDOWS[name]) if name in _WINDOWS else values for name, values in sources])
    first = None if previous_mask is None else sitk.GetArrayFromImage(sitk.DICOMOrient(previous_mask, orientation))
    properties = {"spacing": turned.GetSpacing()[::-1]}
    if streaming:
        labels = predictor.predict_single_npy_array_streaming(data, properties)
        marks["network"] = time.monotonic()
    else:
        labels = _labels(predictor, data, None if first is None else first[box], properties, marks)

    mask = np.zeros(arrays["pet"].shape, np.uint8)
    mask[box] = labels == lesion_label
    image = sitk.GetImageFromArray(mask)
    image.CopyInformation(turned)
    stored = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(pet.GetDirection())
    image = sitk.DICOMOrient(image, stored)
    marks["export"] = time.monotonic()
    return image


def _predictor_class(streaming: bool) -> Any:
    if not streaming:
        return nnUNetPredictor
    from nnunetv2.inference.predict_streaming import nnUNetPredictorStreaming

    return nnUNetPredictorStreaming


def _labels(
    predictor: Any, data: np.ndarray, first: np.ndarray | None, properties: dict[str, Any], marks: dict[str, float]
) -> np.ndarray:
    """`first` is the mask from a cascade's first stage."""
    plans, configuration = predictor.plans_manager, predictor.configuration_manager
    previous = None if first is None else first[None].astype(np.int8)
    data, resampled, properties = configuration.preprocessor_class(verbose=False).run_case_npy(
        data, previous, properties, plans, configuration, predictor.dataset_json
    )
    if first is not None:
        data = np.vstack([data, convert_labelmap_to_one_hot(resampled[0], [1], data.dtype)])
    marks["preprocess"] = time.monotonic()

    logits = predictor.predict_logits_from_preprocessed_data(torch.from_numpy(data)).cpu()
    marks["network"] = time.monotonic()
    return convert_predicted_logits_to_segmentation_with_correct_shape(
        logits, plans, configuration, predictor.label_manager, properties, num_threads_torch=torch.get_num_threads()
    )


def main(pet: str, ct: str, output: str, settings: str) -> None:
    marks = {"": time.monotonic()}
    images = sitk.ReadImage(pet), sitk.ReadImage(ct)
    marks["read"] = time.monotonic()
    mask = stock_mask(pet=images[0], ct=images[1], marks=marks, **json.loads(settings))
    sitk.WriteImage(mask, Path(output, "mask.nii.gz"))
    marks["write"] = time.monotonic()
    seconds = dict(zip(list(marks)[1:], np.diff(list(marks.values())), strict=True))
    Path(output, "result.json").write_text(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
