"""All that the page knows of a result. resources/review/types.d.ts has the same fields."""

import hashlib
import json
from collections.abc import Container
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from petlesion.core.notices import DEMO
from petlesion.lesions.map import LesionMap
from petlesion.lesions.region import Region
from petlesion.results.result import Result

_DRAWN = WeakKeyDictionary[Region, dict[str, Any]]()  # An edit leaves most lesions as they were.


def result_state(result: Result) -> dict[str, Any]:
    """All but the lesions' runs. `version` is the same for the same content, in any tab and after any restart."""
    lesions, suv = result.map, result.link.pet_scan().pet.array

    def drawn(region: Region) -> dict[str, Any]:
        if region not in _DRAWN:
            hottest = (flat := region.flat)[suv.take(flat).argmax()]
            _DRAWN[region] = {
                "digest": hashlib.sha256(region.edges.astype(np.int32).data).hexdigest(),
                "hottest_zyx": list(map(int, np.unravel_index(hottest, suv.shape))),
                "volume_ml": region.size * lesions.grid.voxel_ml,
                "suv_max": float(suv.take(hottest)),
            }
        return _DRAWN[region]

    present = [vars(lesion) | drawn(lesions.regions[lesion.number]) | {"struck": False} for lesion in result.lesions]
    struck = [{"number": number, "struck": True} | drawn(region) for number, region in lesions.excluded.items()]
    state = {
        "scan": result.link.identity.pet_sha256 if result.link.known else "",
        "tracer": result.tracer,
        "lesions": sorted(present + struck, key=lambda lesion: lesion["number"]),
        "totals": vars(result.totals),
        "first_volume_ml": result.first_volume_ml,
        "warnings": [notice.text for notice in result.notices if notice.code != DEMO.code],
        "note": result.note,
        "edits": [edit.kind for edit in result.edits],
        "undone": [edit.kind for edit in result.history.undone],
        **vars(result.review),
    }
    return state | {"version": hashlib.sha256(json.dumps(state).encode()).hexdigest()}


def with_runs(state: dict[str, Any], lesions: LesionMap, known: Container[str] = ()) -> dict[str, Any]:
    """Add each lesion's voxels, unless the page has those of its digest already."""
    regions = {**lesions.regions, **lesions.excluded}
    rows = [
        row if row["digest"] in known else row | {"runs": regions[row["number"]].edges.tolist()}
        for row in state["lesions"]
    ]
    return state | {"lesions": rows}


def grid_state(result: Result) -> dict[str, Any]:
    """`stored` turns a voxel (z, y, x, 1) of the pictures into its x, y and z in the PET's file."""
    grid = result.map.grid
    first, *others = result.link.grid.to_index(grid.to_world(np.eye(4, 3, -1)[:, ::-1]))
    stored = np.column_stack([*(other - first for other in others), first]).round().astype(int)
    return {"shape_zyx": result.map.shape, "spacing_zyx": grid.spacing_zyx, "stored": stored.tolist()}
