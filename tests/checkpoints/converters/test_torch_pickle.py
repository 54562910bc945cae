import pickle
import zipfile

import numpy as np
import pytest

from charbert_tf.checkpoints.converters.torch_pickle import Storage, View, read_torch_file
from charbert_tf.errors import InputError

both_formats = pytest.mark.parametrize("name", ["views_zip.bin", "views_legacy.bin"])


@both_formats
def test_strides_offsets_and_shared_storages(samples, name):
    grid = np.arange(24, dtype=np.float32).reshape(4, 6)
    expected = {
        "grid": grid,
        "transposed": grid.T,
        "window": grid[1:, 2::2],
        "repeated": np.tile(grid[2], (3, 1)),
        "scalar": grid[3, 1],
        "empty": grid[:0],
        "parameter": grid + 1,
        **{kind: grid.astype(kind).T[1:] for kind in ("float16", "bfloat16", "float64", "int64")},
    }
    tensors = read_torch_file(samples / name)
    assert tensors.keys() == expected.keys()
    for key, value in expected.items():
        assert (tensors[key].dtype, tensors[key].shape) == (value.dtype, value.shape), key
        assert tensors[key].tolist() == value.tolist(), key


@both_formats
def test_a_file_cut_anywhere_is_refused(samples, name):
    path = samples / name
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 13), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"{name}: "):
            read_torch_file(path)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_name_off_the_allow_list_is_refused_and_not_called(tmp_path, zipped):
    marker, path = tmp_path / "marker", tmp_path / "weights.bin"

    class OpensAFile:
        def __reduce__(self):
            return open, (str(marker), "w")

    pickled = pickle.dumps({"weight": OpensAFile()}, protocol=2)
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("weights/data.pkl", pickled)
    else:
        path.write_bytes(pickled)
    with pytest.raises(InputError, match=r"names _?io\.open, which is not on the allow-list"):
        read_torch_file(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("offset", "shape", "strides"), [(1, (4,), (1,)), (0, (2,), (2**62,)), (-1, (1,), (1,)), (0, (2,), (-1,))]
)
def test_a_tensor_cannot_reach_outside_its_storage(offset, shape, strides):
    with pytest.raises(ValueError, match="outside its storage"):
        View(Storage("0", np.dtype("float32")), offset, shape, strides).of(bytes(16))
