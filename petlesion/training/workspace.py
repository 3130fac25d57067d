"""nnU-Net's three folders under one, and running its steps there."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from petlesion.core.errors import InputError, PetlesionError
from petlesion.models.checkpoints import find_checkpoint

DATASET = "Dataset001_petlesion"
TRAINER = "PetlesionTrainer"
PLANS = "nnUNetPlans"


def configuration_name(network: str) -> str:
    """Apart from those that nnU-Net plans."""
    return f"petlesion-{network}"


@dataclass(frozen=True)
class Workspace:
    """One dataset. nnU-Net takes its folders from the environment, so its steps run in subprocesses."""

    root: Path

    @property
    def raw(self) -> Path:
        return self.root / "raw" / DATASET

    @property
    def preprocessed(self) -> Path:
        return self.root / "preprocessed" / DATASET

    def results(self, network: str) -> Path:
        return self.root / "results" / DATASET / f"{TRAINER}__{PLANS}__{configuration_name(network)}"

    def checkpoint(self, network: str, fold: str, kind: str = "final") -> Path | None:
        return find_checkpoint(self.results(network) / f"fold_{fold}", f"checkpoint_{kind}")

    def finished(self, network: str, fold: str) -> Path:
        """The final checkpoint, for a step that cannot do without it."""
        if path := self.checkpoint(network, fold):
            return path
        raise InputError(f"The step {self.root.name}/{network}/{fold} is not finished; run it first.")

    def has(self, step: str, key: str = "") -> bool:
        """Whether a step is finished. `key` stands for its inputs, which must not have changed."""
        path = self.root / f"{step}.done"
        if path.exists() and path.read_text() != key:
            raise InputError(f"{self.root} has {step} from other data or settings; name a new work folder.")
        return path.exists()

    def finish(self, step: str, key: str = "") -> None:
        (self.root / f"{step}.partial").write_text(key)
        (self.root / f"{step}.partial").replace(self.root / f"{step}.done")

    def run(self, step: str, *arguments: str, log_name: str, threads: int) -> None:
        """Run a function of `petlesion.training.steps`, with its output in a log."""
        root = self.root.resolve()
        environment = {
            "nnUNet_n_proc_DA": str(0 if threads <= 2 else min(threads, 16)),
            "nnUNet_def_n_proc": str(min(threads, 8)),
            "OMP_NUM_THREADS": str(threads),
            **os.environ,
            **{f"nnUNet_{name}": str(root / name) for name in ("raw", "preprocessed", "results")},
            "nnUNet_extTrainer": str(Path(__file__).with_name("trainers")),
        }
        if step != "train":  # Other steps read it as a number of threads, which cannot be 0.
            environment["nnUNet_n_proc_DA"] = str(min(threads, 16))
        log = root / f"{log_name}.log"
        # With -m, each worker of nnU-Net's many pools would import that module again, and torch with it.
        command = [
            sys.executable,
            "-c",
            "from petlesion.training.steps import main; main()",
            str(root),
            step,
            *arguments,
        ]
        with log.open("a") as stream:
            status = subprocess.run(command, env=environment, stdout=stream, stderr=stream, check=False).returncode
        if status:
            raise PetlesionError(f"nnU-Net's step {step} ended with status {status}; see {log}.")
