"""Writing an image file."""

import errno
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np
import SimpleITK as sitk

from petlesion.core.errors import InputError
from petlesion.core.files import staged_file
from petlesion.scans.images import mentions, read_volume
from petlesion.scans.label_table import label_table
from petlesion.scans.volume import Volume

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0])
_SLAB = 8  # Slices.


def write_nifti(
    volume: Volume, stream: IO[bytes], *, description: str = "", names: Mapping[int, str] | None = None
) -> None:
    """As .nii.gz. The array may be any view, and is never copied whole."""
    from isal import igzip
    from nibabel import Nifti1Image

    grid, affine = volume.grid, np.eye(4)
    affine[:3] = _LPS_TO_RAS @ np.column_stack([grid.direction * grid.spacing_xyz, grid.origin_lps])
    image = Nifti1Image(volume.array.T, affine, dtype=volume.array.dtype)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description
    if names:
        image.header.extensions.append(label_table(names))
    image.header.set_slope_inter(1, 0)
    with igzip.IGzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0) as packed:
        image.header.write_to(packed)
        # nibabel would copy slice after slice while it holds the interpreter, and so stall the other threads.
        for start in range(0, len(volume.array), _SLAB):
            packed.write(np.ascontiguousarray(volume.array[start : start + _SLAB], image.get_data_dtype()).data)


def write_image(
    image: Volume | sitk.Image, path: Path, *, description: str = "", names: Mapping[int, str] | None = None
) -> None:
    """In the format that the name asks for, compressed if it can be, with a `description` in its header.

    A .nii.gz also holds the `names` of its labels.
    """
    if path.name.lower().endswith(".nii.gz"):
        volume = image if isinstance(image, Volume) else Volume.from_image(image)
        with path.open("wb") as stream:
            write_nifti(volume, stream, description=description, names=names)
        return
    image = image.to_image() if isinstance(image, Volume) else sitk.Image(image)
    if description:
        image.SetMetaData("ITK_FileNotes" if ".nii" in path.suffixes else "Description", description)
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(errno.EIO, f"{path.name} could not be written, perhaps because the disk is full") from error


def voxels_sha256(volume: Volume) -> str:
    return hashlib.sha256(np.ascontiguousarray(volume.array).data).hexdigest()


def write_signed_image(
    volume: Volume, path: Path, *, description: str = "", names: Mapping[int, str] | None = None
) -> None:
    """Write an image that stands alone. Its header has its voxels' checksum, so a rerun can tell it is unchanged."""
    with staged_file(path, is_ours=is_signed) as staged:
        write_image(volume, staged, description=f"{description} {_signature(volume)}".strip(), names=names)


def is_signed(path: Path) -> bool:
    try:
        return mentions(path, _signature(read_volume(path, "output")))
    except InputError:
        return False


def _signature(volume: Volume) -> str:
    return f"[petlesion {voxels_sha256(volume)[:16]}]"
