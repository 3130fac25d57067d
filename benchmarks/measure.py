"""Timing a whole process from outside, with its peak memory."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

ROOT = Path(__file__).resolve().parents[1]
# A child's peak memory starts from its parent's, so a bare interpreter stands between them.
_WRAPPER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Measurement:
    seconds: float
    host_gb: float
    gpu_gb: float | None
    stdout: str


@contextmanager
def _gpu_samples(wanted: bool) -> Iterator[list[int]]:
    """MiB in use on the first GPU, sampled by nvidia-smi while the block runs."""
    samples: list[int] = []
    if not wanted:
        yield samples
        return
    query = [
        "nvidia-smi",
        "--id=0",
        "--query-gpu=memory.used",
        "--format=csv,noheader,nounits",
        "--loop-ms=200",
    ]
    with subprocess.Popen(query, stdout=subprocess.PIPE, text=True) as sampler:
        try:
            yield samples
        finally:
            sampler.terminate()
            samples += map(int, sampler.communicate()[0].split())


def measure(
    arguments: Sequence[object], environment: Mapping[str, str] = {}, *, gpu: bool = False, folder: Path = ROOT
) -> Measurement:
    """Run Python with these arguments."""
    command = [sys.executable, "-S", "-c", _WRAPPER, sys.executable, *map(str, arguments)]
    with _gpu_samples(gpu) as samples:
        begun = time.monotonic()
        done = subprocess.run(command, cwd=folder, env={**os.environ, **environment}, capture_output=True, text=True)
        seconds = time.monotonic() - begun
    if done.returncode:
        raise SystemExit(f"{arguments} failed:\n{done.stdout}{done.stderr}")
    stdout, _, peak_kib = done.stdout.rstrip().rpartition("\n")
    gpu_gb = (max(samples) - min(samples)) * 2**20 / 1e9 if samples else None
    return Measurement(seconds, int(peak_kib) * 1024 / 1e9, gpu_gb, stdout)


def dice(first: sitk.Image, second: sitk.Image) -> float:
    """1 for two empty masks."""
    a, b = (sitk.GetArrayViewFromImage(image) > 0 for image in (first, second))
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return 2 * np.count_nonzero(a & b) / total if total else 1.0
