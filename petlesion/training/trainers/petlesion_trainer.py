"""The trainer that nnU-Net finds through `nnUNet_extTrainer`. Its settings come from the plans."""

from typing import Any

import numpy as np
import torch
from batchgeneratorsv2.transforms.spatial.mirroring import MirrorTransform
from nnunetv2.training.lr_scheduler.polylr import PolyLRScheduler
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

from petlesion.engine.kernels.layers import channels_last


class PetlesionTrainer(nnUNetTrainer):
    # nnU-Net records these arguments by name, so they must be the base class's.
    def __init__(self, plans: dict, configuration: str, fold: int, dataset_json: dict, device: torch.device) -> None:
        super().__init__(plans, configuration, fold, dataset_json, device)
        self.settings = self.configuration_manager.configuration["petlesion_trainer"]
        self.num_epochs = (self.fold != "all" and self.settings["warm_epochs"]) or self.settings["epochs"]
        self.num_iterations_per_epoch = self.settings["iterations"]
        self.num_val_iterations_per_epoch = max(1, self.settings["iterations"] // 25)
        self.initial_lr = self.settings["learning_rate"]
        self.save_every = 1
        self.has_trained = False
        self._reseed()

    def on_train_epoch_start(self) -> None:
        self._reseed()  # For each epoch, so that a resumed training draws what an unbroken one would.
        super().on_train_epoch_start()

    def _reseed(self) -> None:
        if self.settings["seed"] is not None:
            place = f"{self.configuration_name}/{self.fold}/{self.global_rank}/{self.current_epoch}"
            for_numpy, for_torch = np.random.SeedSequence([self.settings["seed"], *place.encode()]).generate_state(2)
            np.random.seed(for_numpy)
            torch.manual_seed(for_torch)

    @staticmethod
    def build_network_architecture(
        plans_manager: Any, configuration_manager: Any, *sizes: Any, **options: Any
    ) -> torch.nn.Module:
        network = nnUNetTrainer.build_network_architecture(plans_manager, configuration_manager, *sizes, **options)
        for parameter in network.parameters():
            parameter.data = channels_last(parameter.data)
        return network

    def configure_optimizers(self) -> tuple[torch.optim.Optimizer, Any]:
        if self.settings["optimiser"] == "sgd":
            optimiser, scheduler = super().configure_optimizers()
            optimiser.param_groups[0]["momentum"] = self.settings["momentum"]
            return optimiser, scheduler
        optimiser = torch.optim.AdamW(self.network.parameters(), self.initial_lr)
        return optimiser, PolyLRScheduler(optimiser, self.initial_lr, self.num_epochs)

    def configure_rotation_dummyDA_mirroring_and_inital_patch_size(self) -> tuple[Any, ...]:
        rotation, dummy_2d, patch_size, axes = super().configure_rotation_dummyDA_mirroring_and_inital_patch_size()
        if self.settings["augmentation"] == "mirror":  # Nothing rotates, so nothing needs a margin.
            patch_size = np.array(self.configuration_manager.patch_size)
        return rotation, dummy_2d, patch_size, axes

    def get_training_transforms(
        self, patch_size: Any, rotation: Any, scales: Any, mirror_axes: Any, dummy_2d: bool, **labels: Any
    ) -> Any:
        if self.settings["augmentation"] == "nnunet":
            return super().get_training_transforms(patch_size, rotation, scales, mirror_axes, dummy_2d, **labels)
        del labels["use_mask_for_norm"]
        transforms = self.get_validation_transforms(scales, **labels)
        transforms.transforms.insert(0, MirrorTransform(allowed_axes=mirror_axes))
        return transforms

    def run_training(self) -> None:
        super().run_training()
        self.has_trained = True

    def perform_actual_validation(self, save_probabilities: bool = False) -> None:
        """Only when asked for alone: stock inference on every held-out case can outlast a short training."""
        if not self.has_trained:
            super().perform_actual_validation(save_probabilities)
