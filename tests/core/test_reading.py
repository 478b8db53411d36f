import gzip

import numpy as np
import pandas as pd
import pytest

from feint import DataError
from feint.core.reading import Dialect, read_labelled

CLEAN = "size,ratio,proto,kind\n1200,0.5,tcp,spam\n3,1.25,udp,ham\n40,,tcp,spam\n"
SAVED_AS = {
    "semicolons.csv": "size;ratio;proto;kind\n1200;0,5;tcp;spam\n3;1,25;udp;ham\n40;;tcp;spam\n",
    "grouped.csv": "size;ratio;proto;kind\n1.200;0,5;tcp;spam\n3;1,25;udp;ham\n40;;tcp;spam\n",
    "quoted.csv": CLEAN.replace("1200", '"1,200"'),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "padded.csv": CLEAN.replace(",", " , "),
    "title.csv": "Export of kind,,,\n\nMarch\n" + CLEAN,
    "excel-hint.csv": "sep=,\n" + CLEAN,
    "empty-rows.csv": CLEAN.replace("ham\n", "ham\n,,,\n\n") + ",,,\n",
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "cases.csv": CLEAN.replace("kind", " Kind").replace("40,,tcp,spam", "40,,tcp,SPAM "),
}


def read(path, label="kind", **dialect):
    return read_labelled(path, label, Dialect(**dialect))


@pytest.fixture
def clean(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    return read(tmp_path / "clean.csv")


def assert_same(data, clean):
    pd.testing.assert_frame_equal(data.X, clean.X)
    assert data.y.tolist() == ["spam", "ham", "spam"]


def test_a_clean_file_reads_as_pandas_reads_it(tmp_path, clean):
    pd.testing.assert_frame_equal(clean.X, pd.read_csv(tmp_path / "clean.csv").drop(columns="kind"))


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them(tmp_path, clean, name):
    (tmp_path / name).write_bytes(SAVED_AS[name].encode())
    assert_same(read(tmp_path / name), clean)


def test_other_formats(tmp_path, clean):
    table = clean.X.assign(kind=clean.y.tolist())
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    table.to_parquet(tmp_path / "d.parquet")
    table.to_excel(tmp_path / "d.xlsx", index=False, startrow=2, startcol=1)
    for name in ("d.csv.gz", "d.parquet", "d.xlsx"):
        assert_same(read(tmp_path / name), clean)


def test_arrays(tmp_path):
    X, y = np.arange(6.0).reshape(3, 2), np.array([0, 1, 1])
    np.save(tmp_path / "d.npy", np.column_stack([X, y]))
    np.savez(tmp_path / "d.npz", X=X, y=y)
    for data in (read(tmp_path / "d.npy", "-1"), read(tmp_path / "d.npz", "y")):
        assert (data.X.tolist(), data.y.tolist()) == (X.tolist(), y.tolist())


def test_options_settle_what_the_file_cannot(tmp_path):
    (tmp_path / "d.csv").write_bytes("a;b;kind\n1,200;?;é\n3,400;2;x\n".encode("cp1252"))
    data = read(tmp_path / "d.csv", encoding="cp1252", decimal=",", missing=("?",))
    np.testing.assert_array_equal(data.X, [[1.2, np.nan], [3.4, 2]])
    assert data.y.tolist() == ["é", "x"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,kind\n", "no rows"),
        (b"a,knid\n1,x\n", "no label column 'kind'. Did you mean 'knid'"),
        (b"a,a,kind\n1,2,x\n", "'a' more than once"),
        (b"kind,a,b\nx,1,2\ny,1\n", "Line 3 has 2 values"),
        (b"kind,a\nx,1\ny,1,2\n", "Line 3 has 3 values"),
        (b"kind,a\nx,1,2\ny,1,2\n", "Line 2 has 3 values"),
        (b"a;kind\n1,200;x\n3,400;y\n", "'1,200' could have a decimal mark or a thousands mark"),
        (b"a;b;kind\n1,5;2.5;x\n", "do not share one decimal mark"),
        ("a,kind\n1,é\n".encode("cp1252"), "--encoding"),
        ("a,kind\n1,x\n".encode("utf-16"), "--encoding"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "d.csv").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read(tmp_path / "d.csv")


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "d.csv").open("wb") as file:
        file.truncate(5 * 2**30)
    with pytest.raises(DataError, match="over the limit of 4 GiB"):
        read(tmp_path / "d.csv")


@pytest.mark.parametrize("name", ["d.csv.gz", "d.csv.xz", "d.xlsx", "d.parquet", "d.npz"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(CLEAN.encode())[:10] + b"\xff" * 50)
    with pytest.raises(DataError, match="Cannot read"):
        read(tmp_path / name)
