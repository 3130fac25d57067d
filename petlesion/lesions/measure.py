"""Measuring a LesionMap. After an edit, only the lesions that changed are measured again."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args
from weakref import WeakKeyDictionary

import numpy as np

from petlesion.core.options import Tracer
from petlesion.lesions.anatomy import Anatomy
from petlesion.lesions.figures import Burden, Lesion, Measurements, Tissue, Totals
from petlesion.lesions.map import LesionMap
from petlesion.lesions.references import ReferenceRegions
from petlesion.lesions.region import Region
from petlesion.lesions.sites import Site, Sites, physiological_notices
from petlesion.lesions.spheres import PEAK_RADIUS_MM, sphere_means
from petlesion.lesions.suv4 import HotRegions, Overlap
from petlesion.scans.labels import OrganMap
from petlesion.scans.scan import Scan

_OUTLINE_PERCENT = 41


@dataclass(frozen=True, eq=False)
class _Measured:
    lesion: Lesion  # Without its number.
    overlap: Overlap
    organ_voxels: Counter[str]
    organ_suv: Counter[str]


@dataclass(frozen=True, eq=False)
class Measurer:
    scan: Scan
    organs: OrganMap | None = None
    tracer: Tracer | None = None
    _known: WeakKeyDictionary[Region, _Measured] = field(default_factory=WeakKeyDictionary, init=False, repr=False)

    def __call__(self, lesions: LesionMap) -> Measurements:
        voxel_ml = self.scan.pet.grid.voxel_ml
        self._learn([region for region in lesions.regions.values() if region not in self._known])
        by_size = sorted(lesions.regions.items(), key=lambda item: (-item[1].size, item[0]))
        measured = {number: self._known[region] for number, region in by_size}
        struck = lesions.excluded_voxels()
        hottest = max((found.lesion.suv_peak for found in measured.values()), default=None)
        references = self._references(lesions, struck, self.tracer, hottest)
        rows = tuple(_finished(found.lesion, number, references.sul_per_suv) for number, found in measured.items())
        hot_voxels, hot_suv, notices = self._hot.outline({n: found.overlap for n, found in measured.items()}, struck)

        def total(name: str) -> float:
            return sum((getattr(row, name) for row in rows), 0.0)

        totals = Totals(
            lesion_count=len(rows),
            volume_ml=total("volume_ml"),
            total_uptake=total("total_uptake"),
            suv_max=max((row.suv_max for row in rows), default=None),
            dmax_mm=_largest_distance(np.array([row.centroid_lps_mm for row in rows])),
            liver_suv_mean=references.liver_suv_mean,
            volume_ml_41=total("volume_ml_41"),
            total_uptake_41=total("total_uptake_41"),
            volume_ml_suv4=hot_voxels * voxel_ml,
            total_uptake_suv4=hot_suv * voxel_ml,
        )
        voxels, suv = Counter[str](), Counter[str]()
        for found in measured.values():
            voxels.update(found.organ_voxels)
            suv.update(found.organ_suv)
        by_organ = {name: Burden(count * voxel_ml, suv[name] * voxel_ml) for name, count in voxels.most_common()}
        return Measurements(
            lesions=rows,
            totals=totals,
            by_organ=by_organ if self.organs else None,
            lesion_notices=(*physiological_notices(rows), *notices),
            references=references,
            by_tissue=_by_tissue(rows) if self._anatomy and self._anatomy.has_bones else None,
        )

    @cached_property
    def _hot(self) -> HotRegions:
        return HotRegions(self.scan.pet, self.organs)

    @cached_property
    def _anatomy(self) -> Anatomy | None:
        return Anatomy(self.organs, self.scan.pet.grid) if self.organs else None

    @cached_property
    def _sites(self) -> Sites | None:
        return Sites(self._anatomy) if self._anatomy else None

    @cached_property
    def _references(self) -> ReferenceRegions:
        return ReferenceRegions(self.scan, self._anatomy)

    def _learn(self, regions: list[Region]) -> None:
        if not regions:
            return
        pet, flats = self.scan.pet, [region.flat for region in regions]
        voxels_zyx = np.column_stack(np.unravel_index(np.concatenate(flats), pet.array.shape))
        starts = np.cumsum([0, *map(len, flats[:-1])])
        peaks = np.maximum.reduceat(sphere_means(pet, voxels_zyx, PEAK_RADIUS_MM), starts).tolist()
        for region, flat, start, peak in zip(regions, flats, starts, peaks, strict=True):
            self._known[region] = self._measure(flat, voxels_zyx[start : start + len(flat)], peak)

    def _measure(self, flat: np.ndarray, voxels_zyx: np.ndarray, peak: float) -> _Measured:
        grid, suv = self.scan.pet.grid, self.scan.pet.array.take(flat)
        organ_voxels, organ_suv = Counter[str](), Counter[str]()
        if self.organs:
            labels = self.organs.array.take(flat)
            counts, sums = np.bincount(labels), np.bincount(labels, suv)
            for label in np.flatnonzero(counts).tolist():
                organ_voxels[self.organs.name(label)] += int(counts[label])
                organ_suv[self.organs.name(label)] += sums[label].item()
        volume_ml, mean = len(flat) * grid.voxel_ml, float(suv.mean(dtype=float))
        is_core = suv >= suv.max() * _OUTLINE_PERCENT / 100
        core = suv[is_core]
        site = self._sites.of(voxels_zyx[is_core], core) if self._sites and len(core) else Site()
        lesion = Lesion(
            number=0,
            volume_ml=volume_ml,
            suv_max=float(suv.max()),
            suv_mean=mean,
            suv_peak=peak,
            total_uptake=mean * volume_ml,
            centroid_lps_mm=tuple(grid.to_world(voxels_zyx.mean(axis=0)[::-1]).tolist()),
            organ=organ_voxels.most_common(1)[0][0] if self.organs else None,
            volume_ml_41=len(core) * grid.voxel_ml,
            total_uptake_41=float(core.sum(dtype=float)) * grid.voxel_ml,
            site=site.name,
            tissue=site.tissue,
            physiological=site.physiological,
        )
        return _Measured(lesion, self._hot.overlap(flat, voxels_zyx, suv), organ_voxels, organ_suv)


def _finished(lesion: Lesion, number: int, sul_per_suv: float | None) -> Lesion:
    if sul_per_suv is None:
        return replace(lesion, number=number)
    sul_max, sul_mean, sul_peak = (suv * sul_per_suv for suv in (lesion.suv_max, lesion.suv_mean, lesion.suv_peak))
    return replace(lesion, number=number, sul_max=sul_max, sul_mean=sul_mean, sul_peak=sul_peak)


def _by_tissue(lesions: tuple[Lesion, ...]) -> dict[str, Burden]:
    groups: dict[str, list[Lesion]] = {tissue: [] for tissue in get_args(Tissue)}
    for lesion in lesions:
        groups.setdefault(lesion.tissue or "unknown", []).append(lesion)
    return {
        tissue: Burden(sum((x.volume_ml for x in group), 0.0), sum((x.total_uptake for x in group), 0.0))
        for tissue, group in groups.items()
    }


def _largest_distance(points: np.ndarray) -> float | None:
    if len(points) < 2:
        return None
    if len(points) > 1000:  # The farthest two are corners of the hull, which keeps this from being quadratic.
        from scipy.spatial import ConvexHull

        points = points[ConvexHull(points, qhull_options="QJ").vertices]
    blocks = np.array_split(points, len(points) // 64 + 1)
    return max(float(np.linalg.norm(points - block[:, None], axis=2).max()) for block in blocks)
