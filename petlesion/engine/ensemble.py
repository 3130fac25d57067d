"""One configuration's folds on one scan: to mean logits, or to labels."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from torch import Tensor

from petlesion.core.clock import Stopwatch
from petlesion.core.notices import Notice
from petlesion.core.options import Effort
from petlesion.engine.device import Backend
from petlesion.engine.export import Logits
from petlesion.engine.folds import Folds
from petlesion.engine.guard import Guard
from petlesion.engine.host import inference, tuned
from petlesion.engine.memory import on_device_or_host
from petlesion.engine.passes import Passes, Progress, mirror_flips
from petlesion.engine.preprocess import NetworkInput, ScanInput, prepare
from petlesion.engine.schedule import PassCounts, Plan, run_schedule
from petlesion.engine.sweep import Sweep
from petlesion.engine.tiles import TILE_STEP, Tiling, plan_tiles
from petlesion.engine.votes import UnevenVotes, Votes


@dataclass(frozen=True, eq=False)
class Task:
    scan: ScanInput
    folds: Folds
    backend: Backend
    tile_step: float = TILE_STEP
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    progress: Progress = lambda done, planned: None


@dataclass(frozen=True)
class Account:
    """What really ran."""

    plan: Plan
    outcome: PassCounts
    device: str
    precisions: tuple[str, ...]
    notices: tuple[Notice, ...]


def mean_logits(
    task: Task, watched: int, effort: Effort = "full", deadline: float = math.inf
) -> tuple[Logits, Account]:
    """Passes go where the class `watched` is in doubt. `deadline`, on the monotonic clock, is for the export's end."""
    config, guard = task.folds.config, Guard(task.folds, task.backend)
    source, tiling, seconds = _prepared(task)
    deadline -= seconds  # Export moves about as much data as preprocessing did, on the same device.
    shape, placement = source.image.shape[1:], source.placement
    kind: Callable[..., Votes] = Votes
    if effort == "fast" or deadline < math.inf:
        kind = partial(UnevenVotes, folds=len(task.folds), mirrors=len(mirror_flips(config)))
    with task.stopwatch.stage("network"), tuned(task.backend, config.classes * shape.numel()):
        passes = Passes(
            source, tiling, guard, partial(kind, config.classes, watched, shape, tiling.boxes), task.progress
        )
        del source
        if effort == "full" and task.backend.asked == "auto":
            guard.seconds_to_spare = (deadline - time.monotonic()) / passes.plan.passes
        outcome = run_schedule(passes, passes.plan, effort, deadline)
        logits = passes.with_room(passes.votes.mean_logits)
        account = _account(passes.plan, outcome, guard)
        del passes
    return Logits(logits[:, *placement.unpadded], placement, config, watched), account


def strongest_labels(task: Task) -> tuple[Tensor, Account]:
    """Every voxel's class, as uint8 on the host, indexed [z, y, x] like the scan. Every pass runs."""
    config, guard = task.folds.config, Guard(task.folds, task.backend)
    source, tiling, _ = _prepared(task)
    shape, placement = source.image.shape[1:], source.placement
    with task.stopwatch.stage("network"), tuned(task.backend):
        passes = Passes(source, tiling, guard, partial(Sweep, config, placement, shape, tiling.boxes), task.progress)
        for tile in passes.votes.order:
            passes.run(tile, range(passes.plan.passes_per_tile))
            passes.with_room(passes.votes.export)
    return passes.votes.labels, _account(passes.plan, PassCounts(tuple(passes.votes.counts), out_of_time=False), guard)


def _prepared(task: Task) -> tuple[NetworkInput, Tiling, float]:
    """Preprocess while the folds load. The last value is how long the preprocessing took."""
    config, backend, begun = task.folds.config, task.backend, time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(task.folds.preload, backend)
        with task.stopwatch.stage("preprocess"), inference():
            source = on_device_or_host(backend.device, lambda device: prepare(task.scan, config, device, backend.dtype))
            shape, unpadded = source.image.shape[1:], source.placement.unpadded
            tiling = plan_tiles(shape, config.tile_3d, source.wanted, unpadded, task.tile_step)
            backend.synchronise()
        seconds = time.monotonic() - begun
        with task.stopwatch.stage("load"):
            loading.result()
    return source, tiling, seconds


def _account(plan: Plan, outcome: PassCounts, guard: Guard) -> Account:
    return Account(plan, outcome, str(guard.backend.device), tuple(guard.precisions), tuple(guard.notices))
