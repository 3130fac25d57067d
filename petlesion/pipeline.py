"""The one pipeline: read and check, identify the tracer, run its ensemble, post-process and measure."""

import logging
import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from petlesion.clock import Stopwatch
from petlesion.errors import InputError, ModelError
from petlesion.lesions.components import find_components
from petlesion.lesions.measure import measure_study
from petlesion.lesions.postprocess import postprocess
from petlesion.lesions.refine import refine
from petlesion.models.bundle import Model
from petlesion.models.locate import load_model
from petlesion.options import Options, PathLike, Refinement
from petlesion.result import DEMO_WARNING, Result, overrun
from petlesion.scans.dicom.settings import DicomSettings
from petlesion.scans.images import ImageSource
from petlesion.scans.labels import OrganMap, read_organ_map
from petlesion.scans.scan import Scan, read_scan
from petlesion.tracer.decision import TracerDecision
from petlesion.tracer.header import reconcile

if TYPE_CHECKING:
    from petlesion.engine.device import Backend
    from petlesion.prediction import Prediction

log = logging.getLogger(__name__)

# Kept back from a time limit for post-processing, writing and leaving the process.
_RESERVE_SECONDS = 3.0
_RESERVE_SECONDS_PER_VOXEL = 5e-8
_RESERVE_SECONDS_PER_PROBABILITY = 3e-8  # Unlike a mask, these are made for every voxel.


@dataclass
class Run:
    """One scan's way through the pipeline. Call the steps in the order in which they stand here."""

    model: Model
    options: Options = field(default_factory=Options)
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    progress: Callable[[int, int], None] = lambda done, planned: None
    warnings: list[str] = field(default_factory=list, init=False)
    _organs: OrganMap | None = field(default=None, init=False)

    @cached_property
    def backend(self) -> "Backend":
        from petlesion.engine.device import choose_backend

        return choose_backend(self.options.device, self.options.precision)

    def read(self, pet: ImageSource, ct: ImageSource | None, dicom: DicomSettings | None = None) -> Scan:
        """Read and check the scan, while torch, the device and whichever networks are sure to run start up."""
        with self.stopwatch.stage("read"), ThreadPoolExecutor(1) as pool:
            reading = pool.submit(read_scan, pet, ct, dicom)
            self._start_up()
            return reading.result()

    def identify_tracer(self, scan: Scan) -> TracerDecision:
        self._warn([DEMO_WARNING] * self.model.manifest.demo, self.backend.warnings, scan.warnings)
        if self.options.tracer != "auto":
            decision = TracerDecision(self.options.tracer, "user")
        elif not self.model.manifest.classifier:
            decision = TracerDecision(None, "not needed")
        else:
            from petlesion.tracer.classify import classify

            with self.stopwatch.stage("tracer"):
                decision = classify(scan.pet, self.model.classifier())
        if scan.dicom:
            decision = reconcile(decision, scan.dicom.record["radiopharmaceutical"])
        if decision.tracer is None and "both" not in self.model.manifest.ensembles:
            raise ModelError(f"The model {self.model.manifest.name} has no classifier; name the tracer, fdg or psma.")
        log.info("Tracer: %s (%s)", decision.tracer or "either", decision.decided_by)
        self._warn(decision.warnings)
        return decision

    def predict(self, scan: Scan, decision: TracerDecision) -> "Prediction":
        from petlesion.prediction import predict

        name, members = self.model.manifest.name, self.model.manifest.members(decision.tracer)
        if scan.ct is None and any(member.configuration.needs_ct for member in members):
            raise InputError(f"The model {name} needs a CT; give one, or a model for the PET alone, such as lion.")
        if not isinstance(self.options.organs, bool):  # Read now, so that a bad file costs no inference.
            self._organs = read_organ_map(self.options.organs, scan.pet.grid, self.options.organ_names)
        maps = len(members) * (self.options.probability or len(members) > 1)  # A blend's mask is made from them.
        per_voxel = _RESERVE_SECONDS_PER_VOXEL + maps * _RESERVE_SECONDS_PER_PROBABILITY
        reserve = _RESERVE_SECONDS + per_voxel * scan.pet.array.size
        log.info("Running %s on %s in %s", name, self.backend.device, self.backend.precision)
        prediction = predict(
            scan,
            self.model,
            members,
            self.backend,
            effort=self.options.effort,
            deadline=self.stopwatch.started + (self.options.time_limit or math.inf) - reserve,
            stopwatch=self.stopwatch,
            progress=self.progress,
        )
        self._warn(filter(None, [prediction.shortfall()]))
        return prediction

    def postprocess(self, scan: Scan, decision: TracerDecision, prediction: "Prediction") -> Result:
        options = self.options
        refinement = Refinement(options.refine_suv, options.refine_percent)
        with self.stopwatch.stage("export"):
            mask = prediction.mask()
            probability = scan.to_source_image(prediction.probability) if options.probability else None
        with self.stopwatch.stage("postprocess"):
            rule = self.model.manifest.postprocessing if options.postprocess else None
            components = find_components(mask)
            kept, removed = postprocess(components, scan.pet.grid, rule) if rule else (components, [])
            for component, _ in removed:
                mask[component.index] = 0
            refined = refine(mask, kept, scan.pet.array, refinement)
            image = scan.to_source_image(mask)
        with self.stopwatch.stage("measure"):
            organs = prediction.organs(components) if options.organs is True else self._organs
            measurements = measure_study(refined, scan.pet, organs)
        self._warn(overrun(options, self.stopwatch))
        return Result(
            mask=image,
            tracer=decision.tracer,
            measurements=measurements,
            refinement=refinement,
            warnings=tuple(self.warnings),
            scan=scan,
            stopwatch=self.stopwatch,
            probability=probability,
            removed=tuple(record for _, record in removed),
            postprocessed=rule is not None,
            decision=decision,
            model=self.model,
            options=options,
            device=str(self.backend.device),
            precision=self.backend.precision,
            passes_done=prediction.passes_done,
            passes_planned=prediction.passes_planned,
        )

    def after_reading(self, scan: Scan) -> Result:
        decision = self.identify_tracer(scan)
        return self.postprocess(scan, decision, self.predict(scan, decision))

    def _start_up(self) -> None:
        manifest, backend = self.model.manifest, self.backend
        tracer = None if self.options.tracer == "auto" else self.options.tracer
        if tracer is None:
            self.model.classifier()
        if tracer or "both" in manifest.ensembles:
            for member in manifest.members(tracer):
                self.model.folds(member, backend)

    def _warn(self, *groups: Iterable[str]) -> None:
        for group in groups:
            for warning in group:
                log.warning("%s", warning)
                self.warnings.append(warning)


def segment(
    pet: ImageSource,
    ct: ImageSource | None = None,
    *,
    model: Model | PathLike | None = None,
    dicom: DicomSettings | None = None,
    **options: Any,
) -> Result:
    """Find the lesions in a PET (in SUV) and its CT (in HU), each a path or a SimpleITK image.

    `pet` may instead be a DICOM folder or zip. Pass a loaded `model` to keep its networks between calls.
    The other keywords are the fields of `petlesion.options.Options`: tracer, effort, time_limit (in seconds
    from this call), device, precision, postprocess, refine_suv, refine_percent, probability, organs and organ_names.
    """
    stopwatch, checked = Stopwatch(), Options(**options)
    run = Run(model if isinstance(model, Model) else load_model(model), checked, stopwatch)
    return run.after_reading(run.read(pet, ct, dicom))


def identify_tracer(pet: ImageSource, model: Model) -> TracerDecision:
    """The pipeline's first two steps alone, which need no CT."""
    if not model.manifest.classifier:
        raise ModelError(f"The model {model.manifest.name} has no tracer classifier; choose one that has.")
    run = Run(model, Options(device="cpu"))
    return run.identify_tracer(run.read(pet, None))
