"""From cases to a bundle, in steps that each run alone and are skipped once finished."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path

import torch

from petlesion.analysis.organs import open_organs
from petlesion.core.errors import InputError, PetlesionError
from petlesion.core.options import TRACERS, DeviceChoice
from petlesion.engine.device import choose_backend
from petlesion.models.checkpoints import read_checkpoint
from petlesion.models.importer import Source, import_bundle
from petlesion.models.manifest import Postprocessing
from petlesion.training.cases import TrainingCase, find_cases, simulated_cases
from petlesion.training.classifier import train_folds
from petlesion.training.dataset import check_cases, dataset_key, organ_file, write_dataset
from petlesion.training.recipe import Recipe
from petlesion.training.workspace import Workspace

log = logging.getLogger(__name__)

_MOST_READERS = 8  # Each holds a whole study.


@dataclass
class Training:
    recipe: Recipe
    work: Path
    data: Path | None = None
    diagnoses: Path | None = None
    organs: Path | None = None
    device: DeviceChoice = "auto"
    gpus: int = 1
    jobs: int = 1

    @cached_property
    def cases(self) -> list[TrainingCase]:
        if bool(self.data) == bool(self.recipe.simulation):
            raise InputError("This recipe simulates its own cases." if self.data else "Name the cases' folder or CSV.")
        if self.recipe.simulation:
            return simulated_cases(self.recipe.simulation.studies)
        return find_cases(self.data or Path(), self.work, self.diagnoses)

    @cached_property
    def workspaces(self) -> dict[str, Workspace]:
        return {tracer: Workspace(self.work / tracer) for tracer in (TRACERS if self.recipe.classifier else ["both"])}

    @cached_property
    def device_type(self) -> str:
        backend = choose_backend(self.device, "auto")
        for notice in backend.notices:
            log.warning("%s", notice.text)
        return backend.device.type

    def stages(self) -> list[list[str]]:
        """Every step's name. Those in one list can run at the same time, once the earlier lists are done."""
        order: dict[tuple[bool, bool], list[str]] = {}
        for name in self.recipe.trained():
            network = self.recipe.networks[name]
            for fold in network.folds:
                key = network.previous is not None, bool(self.recipe.trainer.warm_epochs) and fold != "all"
                order.setdefault(key, []).extend(f"{tracer}/{name}/{fold}" for tracer in self.workspaces)
        classifier = [["classifier"]] if self.recipe.classifier else []
        return [["prepare"], *classifier, *(order[key] for key in sorted(order)), ["export"]]

    def run(self, bundle: Path, step: str | None = None) -> None:
        stages = self.stages()
        if step and not any(step in stage for stage in stages):
            raise InputError(f"This recipe has no step {step}; --list-steps shows them.")
        if step in (None, "export") and bundle.exists():
            raise InputError(f"{bundle} already exists; remove it or name a new folder.")
        for stage in [[step]] if step else stages:
            match stage:
                case ["prepare"]:
                    self._prepare()
                case ["classifier"]:
                    self._train_classifier()
                case ["export"]:
                    self._export(bundle)
                case _:
                    with ThreadPoolExecutor(self.jobs) as threads:
                        list(threads.map(lambda name: self._train(*name.split("/")), stage))

    def _pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(min(_cores(), _MOST_READERS), get_context("spawn"), torch.set_num_threads, (1,))

    def _key(self, name: str) -> str:
        network = self.recipe.networks[name].model_dump_json(exclude={"folds", "best_folds"})
        return network + self.recipe.trainer.model_dump_json()

    def _prepare(self) -> None:
        recipe = self.recipe
        shares = {t: [case for case in self.cases if t in ("both", case.tracer)] for t in self.workspaces}
        keys = {tracer: dataset_key(recipe, cases) for tracer, cases in shares.items()}
        if unwritten := [tracer for tracer, space in self.workspaces.items() if not space.has("dataset", keys[tracer])]:
            with self._pool() as pool:
                log.info("Checking and converting %d cases", len(self.cases))
                counts = check_cases(recipe, self.cases, pool)
                wanted = [case for case in self.cases if recipe.organs and case.study]
                given = open_organs(self.organs) if self.organs and wanted else None
                organs = {case.id: organ_file(case, given, self.work, self.device_type) for case in wanted}
                for tracer in unwritten:
                    write_dataset(self.workspaces[tracer], recipe, shares[tracer], counts, organs, pool)
                    self.workspaces[tracer].finish("dataset", keys[tracer])
        for space in self.workspaces.values():
            if names := [name for name in recipe.trained() if not space.has(f"network-{name}", self._key(name))]:
                log.info("Preprocessing for %s in %s", ", ".join(names), space.root)
                space.run("prepare", recipe.model_dump_json(), *names, log_name="prepare", threads=_cores())
                for name in names:
                    space.finish(f"network-{name}", self._key(name))
            for name in recipe.members:  # A first stage may have been trained before, for another recipe.
                first = recipe.networks[name].previous
                for fold in recipe.networks[first].folds if first else ():
                    if first and space.checkpoint(first, fold):
                        self._hand_on(space, first, fold)

    def _train_classifier(self) -> None:
        settings, space = self.recipe.classifier, Workspace(self.work)
        assert settings is not None
        cases = simulated_cases(self.recipe.simulation.classifier_studies) if self.recipe.simulation else self.cases
        key = settings.model_dump_json() + dataset_key(self.recipe, cases)
        if not space.has("classifier", key):
            with self._pool() as pool:
                train_folds(cases, settings, self.work / "classifier", pool)
            space.finish("classifier", key)

    def _train(self, tracer: str, name: str, fold: str) -> None:
        space, threads = self.workspaces[tracer], max(1, _cores() // self.jobs)
        if not space.has(f"network-{name}", self._key(name)):
            raise InputError(f"{space.root} is not prepared for {name}; run the step prepare first.")
        if not space.checkpoint(name, fold):
            log.info("Training %s/%s/%s", tracer, name, fold)
            start = space.finished(name, "all").resolve() if self.recipe.trainer.warm_epochs and fold != "all" else ""
            space.run(
                "train",
                name,
                fold,
                self.device_type,
                str(self.gpus),
                str(start),
                log_name=f"{name}-{fold}",
                threads=threads,
            )
            if not space.checkpoint(name, fold):  # On SIGUSR1, nnU-Net stops after the epoch, with status 0.
                raise PetlesionError(
                    f"The training of {tracer}/{name}/{fold} was stopped early; run it again to resume."
                )
        if any(self.recipe.networks[member].previous == name for member in self.recipe.members):
            self._hand_on(space, name, fold)

    def _hand_on(self, space: Workspace, name: str, fold: str) -> None:
        if not space.has(f"predictions-{name}-{fold}"):
            space.run("hand_on", name, fold, self.device_type, log_name=f"{name}-{fold}", threads=_cores())
            space.finish(f"predictions-{name}-{fold}")

    def _source(self, space: Workspace, name: str, weight: float = 1) -> Source:
        recipe, network = self.recipe, self.recipe.networks[name]
        folds: Sequence[str] = network.folds
        checkpoints = {fold: space.finished(name, fold) for fold in folds}
        if network.best_folds:
            scores = {fold: read_checkpoint(path)["_best_ema"] for fold, path in checkpoints.items()}
            folds = ranked_folds(scores)[: network.best_folds]
        previous = self._source(space, network.previous) if network.previous else None
        return Source(
            space.results(name), recipe.channels, recipe.crop_suv, folds=folds, blend_weight=weight, previous=previous
        )

    def _export(self, bundle: Path) -> None:
        members, is_demo = self.recipe.members.items(), self.recipe.simulation is not None
        import_bundle(
            bundle,
            {tracer: [self._source(space, *member) for member in members] for tracer, space in self.workspaces.items()},
            classifier=self.work / "classifier" if self.recipe.classifier else None,
            half=is_demo,
            demo=is_demo,
            licence="Apache-2.0" if is_demo else "unknown",
            postprocessing=Postprocessing(),
        )


def ranked_folds(dice: Mapping[str, float]) -> list[str]:
    """Best first by validation Dice, which is NaN where a fold neither saw nor found a lesion.

    The fold "all" is validated on what it trained on, so it comes last.
    """
    return sorted(dice, key=lambda fold: (fold == "all", math.inf if math.isnan(dice[fold]) else -dice[fold]))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
