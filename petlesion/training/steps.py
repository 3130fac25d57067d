"""The steps that call nnU-Net. `Workspace.run` starts them with the environment that it needs."""

import json
import os
import sys
from pathlib import Path

import torch

from petlesion.engine.host import keeping_freed_memory
from petlesion.training.configure import configuration
from petlesion.training.recipe import Recipe
from petlesion.training.workspace import DATASET, PLANS, TRAINER, Workspace, configuration_name


def prepare(workspace: Workspace, recipe_json: str, *names: str) -> None:
    """Plan with nnU-Net unless that is done, add these networks' configurations, and preprocess for them."""
    from nnunetv2.experiment_planning.experiment_planners.default_experiment_planner import ExperimentPlanner
    from nnunetv2.experiment_planning.plan_and_preprocess_api import extract_fingerprint_dataset, preprocess_dataset

    recipe, processes = Recipe.model_validate_json(recipe_json), int(os.environ["nnUNet_def_n_proc"])  # noqa: SIM112
    path = workspace.preprocessed / f"{PLANS}.json"
    if not workspace.has("plans"):
        extract_fingerprint_dataset(1, num_processes=processes, verbose=False)
        ExperimentPlanner(DATASET, suppress_transpose=True).plan_experiment()  # Recipes count their axes z, y, x.
        workspace.finish("plans")
    plans = json.loads(path.read_bytes())
    for name in names:
        network = recipe.networks[name]
        plans["configurations"][configuration_name(name)] = configuration(
            plans, name, network, recipe.trainer, workspace.root.name
        )
        if network.previous:
            plans["configurations"][configuration_name(network.previous)]["next_stage"] = configuration_name(name)
    path.with_suffix(".partial").write_text(json.dumps(plans, indent=1))
    path.with_suffix(".partial").replace(path)
    preprocess_dataset(1, PLANS, list(map(configuration_name, names)), [processes] * len(names))


def train(workspace: Workspace, name: str, fold: str, device: str, gpus: str, start: str) -> None:
    """Train one fold: from its last checkpoint if it has one, or else from the checkpoint `start`, if any."""
    begun = any(workspace.checkpoint(name, fold, kind) for kind in ("latest", "best"))
    _run(
        name,
        fold,
        device,
        pretrained_weights=None if begun else start or None,
        num_gpus=int(gpus),
        continue_training=begun,
    )


def hand_on(workspace: Workspace, name: str, fold: str, device: str) -> None:
    """Predict a first stage's held-out cases, which the second stage trains on."""
    _run(name, fold, device, only_run_validation=True)


def _run(name: str, fold: str, device: str, **options: object) -> None:
    from nnunetv2.run.run_training import run_training

    with keeping_freed_memory():
        run_training(DATASET, configuration_name(name), fold, TRAINER, PLANS, device=torch.device(device), **options)


def main() -> None:
    root, step, *arguments = sys.argv[1:]
    globals()[step](Workspace(Path(root)), *arguments)
