"""Which voxel belongs to which numbered lesion.

A number is given once and never reused. Shrinking and growing keep it. When lesions merge, the lowest stays.
When one splits, its largest piece keeps the number, and the others take the next ones, as a new lesion does.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from petlesion.lesions.components import Component, find_components
from petlesion.lesions.region import EMPTY, Region, connected_regions, regions_of
from petlesion.scans.volume import Grid

_NEIGHBOURS = np.array([step for step in np.argwhere(np.ones((3, 3, 3))) - 1 if 0 < np.abs(step).sum() < 3])


@dataclass(frozen=True, eq=False)
class LesionMap:
    """Each lesion is 18-connected. Two touch only if they came with different numbers in a supplied image."""

    grid: Grid  # The scan's PET grid.
    regions: Mapping[int, Region] = field(default_factory=dict, repr=False)
    excluded: Mapping[int, Region] = field(default_factory=dict, repr=False)  # Struck out, and kept to be restored.
    next_number: int = 1

    @classmethod
    def of_components(cls, components: list[Component], grid: Grid) -> Self:
        """Numbered in the order given."""
        return cls(grid).with_regions({}, regions_of(components, grid.size_xyz[::-1]))

    @classmethod
    def of_mask(cls, mask: np.ndarray, grid: Grid) -> Self:
        """Numbered by volume, largest first."""
        return cls.of_components(find_components(mask), grid)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid.size_xyz[::-1]

    @property
    def volume_ml(self) -> float:
        return sum(region.size for region in self.regions.values()) * self.grid.voxel_ml

    def component(self, number: int) -> Component:
        return self.regions[number].component(self.shape)

    def voxels(self) -> np.ndarray:
        """The flat indices of all lesions' voxels, in rising order."""
        return Region(self._runs[0]).flat

    def excluded_voxels(self) -> np.ndarray:
        """Those of excluded lesions, unless a lesion has grown over them since."""
        flat = np.unique(np.concatenate([EMPTY.flat, *(region.flat for region in self.excluded.values())]))
        return flat[self.numbers_at(flat) == 0]

    def numbers_at(self, flat: np.ndarray) -> np.ndarray:
        """0 where there is no lesion."""
        edges, numbers = self._runs
        return numbers[np.searchsorted(edges, flat, side="right")]

    def any_within(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Whether each of these ranges of flat indices holds a voxel of a lesion."""
        first, last = np.searchsorted(self._runs[0], starts, "right"), np.searchsorted(self._runs[0], stops)
        return (first % 2 == 1) | (last > first)

    def mask(self) -> np.ndarray:
        """0 and 1, as uint8."""
        array = np.zeros(self.shape, np.uint8)
        array.reshape(-1)[self.voxels()] = 1
        return array

    def numbered(self) -> np.ndarray:
        """Each voxel's number, in the smallest unsigned type that holds them."""
        array = np.zeros(self.shape, np.min_scalar_type(max(self.regions, default=0)))
        edges, numbers = self._runs
        array.reshape(-1)[self.voxels()] = np.repeat(numbers[1::2], edges[1::2] - edges[::2])
        return array

    def with_regions(self, changed: Mapping[int, Region], new: Iterable[Region] = ()) -> Self:
        """An empty region removes its lesion, and the `new` ones take the next numbers."""
        added = dict(enumerate(sorted(new, key=lambda region: -region.size), self.next_number))
        regions = {number: region for number, region in {**self.regions, **changed, **added}.items() if region.size}
        return replace(self, regions=regions, next_number=self.next_number + len(added))

    def with_pieces(self, voxels: Mapping[int, np.ndarray]) -> Self:
        """Give these lesions other voxels, which no other lesion has, and split those that fall apart."""
        pieces = {number: connected_regions(flat, self.shape) or [EMPTY] for number, flat in voxels.items()}
        others = [piece for found in pieces.values() for piece in found[1:]]
        return self.with_regions({number: found[0] for number, found in pieces.items()}, others)

    def without(self, flat: np.ndarray) -> Self:
        """Take these voxels out of their lesions."""
        lost = by_number(flat := np.unique(flat), self.numbers_at(flat))
        return self.with_pieces({n: (self.regions[n] ^ Region.of(voxels)).flat for n, voxels in lost.items()})

    def with_voxels(self, flat: np.ndarray) -> Self:
        """Add these voxels. They grow the lesions that they touch, merge those that they join, or are new ones."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        flat = np.unique(flat)
        flat = flat[self.numbers_at(flat) == 0]
        # Each piece is at first a lesion of its own, with a number above all others.
        pieces = LesionMap(self.grid, next_number=self.next_number).with_regions(
            {}, connected_regions(flat, self.shape)
        )
        own, pairs = pieces.numbers_at(flat), [np.empty((2, 0), int)]
        for inside, beside in neighbours(flat, self.shape):
            touched = self.numbers_at(beside)
            pairs.append(np.stack([own[inside], touched])[:, touched > 0])
        first, second = np.hstack(pairs)
        links = coo_array((np.ones(len(first), bool), (first, second)), shape=(pieces.next_number,) * 2)
        group_of = connected_components(links, directed=False)[1]
        groups = defaultdict(list)
        for number in np.union1d(own, second).tolist():
            groups[group_of[number]].append(number)

        changed: dict[int, Region] = {}
        new, apart = [], {**self.regions, **pieces.regions}
        for numbers in groups.values():
            whole = Region.of(np.sort(np.concatenate([apart[n].flat for n in numbers]), kind="stable"))
            if numbers[0] < self.next_number:
                changed |= dict.fromkeys(numbers, EMPTY) | {numbers[0]: whole}
            else:
                new.append(whole)
        return self.with_regions(changed, new)

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        """The edges of all runs in rising order, and the number that holds before, between and after them."""
        runs = np.concatenate([EMPTY.edges, *(region.edges for region in self.regions.values())]).reshape(-1, 2)
        owners = np.repeat(np.array(list(self.regions), int), [len(r.edges) // 2 for r in self.regions.values()])
        order, numbers = np.argsort(runs[:, 0], kind="stable"), np.zeros(runs.size + 1, int)
        numbers[1::2] = owners[order]
        return runs[order].ravel().astype(np.int64), numbers


def by_number(flat: np.ndarray, numbers: np.ndarray) -> dict[int, np.ndarray]:
    """The voxels of each number but 0, in the order given."""
    order = np.argsort(numbers, kind="stable")
    found, starts = np.unique(numbers[order], return_index=True)
    return {n: voxels for n, voxels in zip(found.tolist(), np.split(flat[order], starts)[1:], strict=True) if n}


def neighbours(flat: np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each of the 18 directions: which of the voxels have a neighbour there, and those neighbours."""
    index = np.unravel_index(flat, shape)
    has_room = [{-1: at > 0, 0: at >= 0, 1: at < size - 1} for at, size in zip(index, shape, strict=True)]
    for z, y, x in _NEIGHBOURS.tolist():
        inside = has_room[0][z] & has_room[1][y] & has_room[2][x]
        yield inside, flat[inside] + (z * shape[1] + y) * shape[2] + x
