import gzip
import struct

import numpy as np
import pytest

from advrisk import InputError
from advrisk.io import read_table

X = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
y = np.array([0, 6, 6, 3], np.uint8)


def idx(array, code=0x08):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize("names", [("X", "y"), ("images", "labels"), ("arr_0", "arr_1")])
def test_npz_finds_the_usual_names(tmp_path, names):
    np.savez_compressed(tmp_path / "d.npz", **dict(zip(names, (X, y), strict=True)))
    table = read_table(tmp_path / "d.npz")
    assert np.array_equal(table.X, X)
    assert np.array_equal(table.y, y)


def test_npz_pairs_each_split_with_its_own_labels(tmp_path):
    np.savez(tmp_path / "d.npz", x_train=X, y_train=y, x_test=X + 1, y_test=y + 1, w=y + 2)
    assert np.array_equal(read_table(tmp_path / "d.npz").y, y)
    table = read_table(tmp_path / "d.npz", features="x_test", weight="w")
    assert np.array_equal([table.y, table.sample_weight], [y + 1, y + 2])


def test_classes_can_be_chosen_from_one_hot_labels(tmp_path):
    np.savez(tmp_path / "d.npz", X=X, y=np.eye(7)[y])
    assert read_table(tmp_path / "d.npz", classes=[3, 6]).y.tolist() == [6, 6, 3]


def test_npy_is_mapped_and_takes_labels_in_any_form(tmp_path):
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    (tmp_path / "y.csv").write_text("label\n0\n6\n6\n3\n")
    for labels in ("y.npy", "y.csv"):
        table = read_table(tmp_path / "X.npy", labels=tmp_path / labels)
        assert isinstance(table.X, np.memmap)
        assert table.y.tolist() == y.tolist()
    with pytest.raises(InputError, match="--labels"):
        read_table(tmp_path / "X.npy")


def test_idx_gzipped_or_not_in_either_byte_width(tmp_path):
    (tmp_path / "images.gz").write_bytes(gzip.compress(idx(X)))
    (tmp_path / "floats").write_bytes(idx(X.astype(">f4"), 0x0D))
    (tmp_path / "labels").write_bytes(idx(y))
    for name in ("images.gz", "floats"):
        table = read_table(tmp_path / name, labels=tmp_path / "labels", classes=[0, 6])
        assert table.X.dtype.isnative
        assert np.array_equal(table.X, X[:3])
    (tmp_path / "cut").write_bytes(idx(X)[:-1])
    with pytest.raises(InputError, match="promises 40 bytes"):
        read_table(tmp_path / "cut", labels=tmp_path / "labels")


def test_svmlight_is_known_by_its_lines(tmp_path):
    (tmp_path / "a1a").write_text("# made by a script\n+1 1:0.5 3:2\n-1 2:1 # why\n")
    table = read_table(tmp_path / "a1a")
    assert (table.X.tolist(), table.y.tolist()) == ([[0.5, 0, 2], [0, 1, 0]], [1, -1])


def test_python_objects_are_never_loaded(tmp_path):
    objects = np.array([{}, {}, {}, {}])
    np.savez(tmp_path / "d.npz", X=X, y=objects)
    np.save(tmp_path / "d.npy", objects)
    (tmp_path / "d.pkl").write_bytes(b"N.")
    for name in ("d.npz", "d.npy", "d.pkl"):
        with pytest.raises(InputError, match="can run code"):
            read_table(tmp_path / name)


@pytest.mark.parametrize("name", ["d.npz", "d.npy", "d.svm"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("not an array")
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_table(tmp_path / name)


def test_mismatches_and_options_that_would_do_nothing_are_errors(tmp_path):
    np.savez(tmp_path / "d.npz", X=X, y=y, short=y[:3])
    with pytest.raises(InputError, match="4 rows but 3 labels"):
        read_table(tmp_path / "d.npz", "short")
    with pytest.raises(InputError, match="--missing does not apply"):
        read_table(tmp_path / "d.npz", missing="drop")
