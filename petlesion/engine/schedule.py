"""The order of the passes, such that stopping at any moment leaves the best answer for the time spent.

A pass is one tile through one fold under one mirror. The order is:

1. one pass on each tile of a sparse cover, whatever the clock says, so that no wanted voxel is unseen;
2. one pass on each other tile, which narrows the step to nnU-Net's;
3. the other folds;
4. the other mirrors, least certain tile first.
"""

import heapq
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Protocol

from petlesion.core.options import Effort

SLOWDOWN = 3  # Work is begun only if it would end in time on a machine that became this much slower.
_STALL_MARGIN = 1.25  # After a slow timing, one pass is tried if it would end in time even this much slower again.
_VISIT_SHARE = 0.25  # Of the passes that fit, the most that run before the clock is read again.


class Worker(Protocol):
    def run(self, tile: int, passes: range) -> None:
        """Do these passes of a tile. Under a deadline, return only once the device has finished them."""

    def doubt(self, tile: int) -> float:
        """How much the tile's remaining passes may change the mask. Below 1, not enough to matter."""


@dataclass(frozen=True)
class Plan:
    tiles: int
    cover: Sequence[int]  # These run first, in this order.
    folds: int
    mirrors: int

    @property
    def passes_per_tile(self) -> int:
        return self.folds * self.mirrors

    @property
    def passes(self) -> int:
        return self.tiles * self.passes_per_tile

    def fold_and_mirror(self, tile: int, index: int) -> tuple[int, int]:
        """A tile's passes take the folds in turn, in an order that makes the errors of a few passes cancel.

        Each tile starts elsewhere, so overlapping tiles bring different folds to a voxel. Mirrors number a power
        of two, and 2n and 2n + 1 are opposites. The XOR pairs those within a turn and from one turn to the next.
        """
        turn, place = divmod(index, self.folds)
        return (place + tile) % self.folds, (turn ^ place ^ tile) % self.mirrors


@dataclass(frozen=True)
class PassCounts:
    counts: tuple[int, ...]  # Passes done, by tile.
    out_of_time: bool


class _OutOfTime(Exception):
    pass


class _Dispatcher:
    """Hands passes to the worker while the speeds last measured say that they fit."""

    def __init__(self, worker: Worker, tiles: int, deadline: float, clock: Callable[[], float]) -> None:
        self.worker, self.deadline, self.clock = worker, deadline, clock
        self.counts = [0] * tiles
        self.seconds_per_pass: deque[float] = deque(maxlen=3)

    def fitting(self) -> float:
        """How many more passes it is safe to begin.

        One slow timing may be a stall that is over, or the start of a lasting slowdown. A single pass tells which.
        """
        left, timings = self.deadline - self.clock(), self.seconds_per_pass or [0.0]
        may_try = left >= max(_STALL_MARGIN * timings[-1], SLOWDOWN * min(timings))
        return max(left / max(SLOWDOWN * timings[-1], 1e-9), may_try)

    def bring(self, tile: int, count: int, *, regardless: bool = False) -> None:
        """Bring a tile up to `count` passes."""
        while (done := self.counts[tile]) < count:
            fitting = math.inf if regardless else self.fitting()
            if fitting < 1:
                raise _OutOfTime
            passes, begun = int(min(count - done, max(1, _VISIT_SHARE * fitting))), self.clock()
            self.worker.run(tile, range(done, done + passes))
            self.seconds_per_pass.append((self.clock() - begun) / passes)
            self.counts[tile] += passes


def run_schedule(
    worker: Worker,
    plan: Plan,
    effort: Effort,
    deadline: float = math.inf,
    clock: Callable[[], float] = lambda: time.monotonic(),
) -> PassCounts:
    dispatcher = _Dispatcher(worker, plan.tiles, deadline, clock)
    try:
        if effort == "full" and deadline == math.inf:
            for tile in (*plan.cover, *range(plan.tiles)):
                dispatcher.bring(tile, plan.passes_per_tile)
        else:
            for tile in plan.cover:
                dispatcher.bring(tile, 1, regardless=True)
            # One pass can miss a lesion by far, so fast effort trusts no tile until a second has agreed.
            for count, tile in product((1, 2) if effort == "fast" else (1,), range(plan.tiles)):
                dispatcher.bring(tile, min(count, plan.passes_per_tile))
            _refine(dispatcher, plan, effort)
    except _OutOfTime:
        return PassCounts(tuple(dispatcher.counts), out_of_time=True)
    return PassCounts(tuple(dispatcher.counts), out_of_time=False)


def _refine(dispatcher: _Dispatcher, plan: Plan, effort: Effort) -> None:
    counts, worker = dispatcher.counts, dispatcher.worker

    def entry(tile: int) -> tuple[bool, float, int]:
        return counts[tile] >= plan.folds, -worker.doubt(tile), tile

    def unfinished() -> list[int]:
        return [tile for tile in range(plan.tiles) if counts[tile] < plan.passes_per_tile]

    # A tile's neighbours change its doubt, so fast effort looks at every tile again until none is in doubt.
    while queue := sorted(e for e in map(entry, unfinished()) if effort == "full" or -e[1] >= 1):
        while queue:
            tile = heapq.heappop(queue)[-1]
            if effort == "fast" and worker.doubt(tile) < 1:
                continue  # Other tiles' passes have settled it meanwhile.
            if effort == "full" and dispatcher.fitting() >= plan.passes - sum(counts):
                count = plan.passes_per_tile  # Everything fits, so the order no longer matters.
            elif effort == "fast" and counts[tile] < plan.folds:
                count = min(counts[tile] // 2 * 2 + 2, plan.folds)  # A pair of opposite mirrors at a time.
            else:
                count = (counts[tile] // plan.folds + 1) * plan.folds
            dispatcher.bring(tile, count)
            if count < plan.passes_per_tile:
                again = entry(tile)
                if effort == "full" or -again[1] >= 1:
                    heapq.heappush(queue, again)
