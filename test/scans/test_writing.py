import gzip
import io
import resource
import signal

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petlesion.scans.volume import Grid, Volume
from petlesion.scans.writing import write_image, write_nifti
from test.helpers import phantom


@pytest.mark.parametrize("name", ["pet.nii.gz", "pet.mha"])
@pytest.mark.parametrize("room", [0, 5000])
def test_a_write_that_is_cut_short_is_an_error(tmp_path, name, room):
    image, limits = phantom()[0], resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with pytest.raises(OSError, match=r"disk is full|File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            write_image(image, tmp_path / name)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)


@given(
    st.tuples(*[st.integers(1, 20)] * 3),
    st.permutations(range(3)),
    st.sampled_from(["u1", "<u2", ">i2", "f4"]),
    st.sampled_from([None, {1: "liver", 7: "aorta"}]),
)
def test_a_nifti_file_has_the_bytes_that_nibabel_would_write(shape, axes, dtype, names):
    array = np.random.default_rng(0).integers(100, size=shape).astype(dtype).transpose(axes)[:, ::-1]
    grid = Grid(array.shape[::-1], (2.0, 3.0, 4.0), np.zeros(3), np.eye(3))
    write_nifti(Volume(array, grid), stream := io.BytesIO(), names=names)
    content = gzip.decompress(stream.getvalue())
    image = nibabel.Nifti1Image.from_bytes(content)
    assert content == nibabel.Nifti1Image(array.T, image.affine, image.header).to_bytes()
