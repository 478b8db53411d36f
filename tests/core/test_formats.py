"""Every format gives the table that was saved, and a file that cannot is refused by its cause."""

import bz2
import gzip
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import feint
from feint import DataError
from feint.core.reading import Dialect, expansion, read_labelled

TABLE = pd.DataFrame(
    {
        "bytes": [1200, 3, 40, 7],
        "ratio": [0.5, np.nan, 0.25, 3.5],
        "region": ["NA", "None", np.nan, "EU"],
        "zip": ["02139", "10001", "94110", "00501"],
        "kind": ["spam", "ham", "spam", "ham"],
    }
)
ZEEK = "#separator \\x09\n#unset_field\t-\n#fields\t" + "\t".join(TABLE) + "\n#types\tcount\tinterval" + "\tstring" * 3
ARFF = """% A comment
@RELATION 'some mail'
@attribute bytes integer
@attribute\t'ratio'\tREAL
@attribute region {'NA','None', 'EU'}\x20
@attribute zip string
@attribute kind{ham,spam}
@data
"""
TEXTS = {
    "d.csv": TABLE.to_csv(index=False),
    "marks.csv": TABLE.to_csv(index=False).replace("3,,", "3,NA,"),
    "semicolons.csv": TABLE.to_csv(index=False, sep=";", decimal=",").replace("3;;", "3;null;"),
    "d.jsonl": TABLE.to_json(orient="records", lines=True),
    "json.log": TABLE.to_json(orient="records", lines=True).replace('"ratio":null,', ""),
    "conn.log": ZEEK + "\n" + TABLE.to_csv(sep="\t", index=False, header=False, na_rep="-") + "#close\t2024\n",
    "d.arff": ARFF + TABLE.to_csv(index=False, header=False, na_rep="?"),
}


def read(path, label="kind", **dialect):
    return read_labelled(path, label, Dialect(**dialect))


def saved(tmp_path, name, text, label="kind", **dialect):
    (tmp_path / name).write_text(text)
    return read(tmp_path / name, label, **dialect)


def assert_is_the_table(data):
    pd.testing.assert_frame_equal(data.X.assign(kind=data.y.tolist()), TABLE)


@pytest.mark.parametrize("name", TEXTS)
def test_text_stays_text_and_missing_numbers_stay_missing(tmp_path, name):
    assert_is_the_table(saved(tmp_path, name, TEXTS[name]))
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(TEXTS[name].replace("\n", "\r\n").encode()))
    assert_is_the_table(read(tmp_path / f"{name}.gz"))


def test_a_workbook_keeps_its_text(tmp_path):
    TABLE.assign(ratio=[0.5, "NA", 0.25, 3.5]).to_excel(tmp_path / "d.xlsx", index=False)
    assert_is_the_table(read(tmp_path / "d.xlsx"))


def test_numbers_typed_as_text_in_a_workbook(tmp_path):
    TABLE.assign(bytes=["1.200", 3, 40, 7], ratio=["0,5", None, 0.25, "3,5"]).to_excel(tmp_path / "d.xlsx", index=False)
    assert_is_the_table(read(tmp_path / "d.xlsx"))


def test_the_users_marks_are_missing_in_every_format(tmp_path):
    TABLE.to_parquet(tmp_path / "d.parquet")
    TABLE.to_excel(tmp_path / "d.xlsx", index=False)
    for name, text in TEXTS.items():
        (tmp_path / name).write_text(text)
    for path in tmp_path.iterdir():
        X = read(path, missing=("NA", "40")).X
        assert X["region"].isna().tolist() == [True, False, True, False], path
        assert X["bytes"].isna().tolist() == [False, False, True, False], path


def test_na_is_a_label_only_where_it_must_be_a_class(tmp_path):
    assert saved(tmp_path, "d.csv", "a,kind\n1,NA\n2,dos\n").y.tolist() == ["NA", "dos"]
    three = "a,kind\n1,NA\n2,EU\n3,AS\n"
    assert saved(tmp_path, "d.csv", three).y.tolist() == [None, "EU", "AS"]
    assert saved(tmp_path, "d.csv", three, classes=("AS", "EU", "NA")).y.tolist() == ["NA", "EU", "AS"]


SUBJECTS = [['"Re: hi', "b", 'a 5" disk', "d"], ['"Re: hi', "b", 'disk 5"', "d"], ["a", "b", '"c', "d"]]


def unquoted(subjects, separator, order=("n", "subject", "kind")):
    table = pd.DataFrame({"n": range(4), "subject": subjects, "kind": TABLE["kind"]})[list(order)]
    return "".join(separator.join(map(str, row)) + "\n" for row in [order, *table.to_numpy()])


@pytest.mark.parametrize("subjects", [*SUBJECTS, ['"So" he said', "b", "c", "d"]])
def test_unpaired_quotes_in_a_tsv_are_text(tmp_path, subjects):
    assert saved(tmp_path, "d.tsv", unquoted(subjects, "\t")).X["subject"].tolist() == subjects


@pytest.mark.parametrize("subjects", SUBJECTS)
@pytest.mark.parametrize("order", [("n", "subject", "kind"), ("kind", "subject"), ("subject", "kind")])
def test_a_stray_quote_in_a_csv_is_refused_with_its_line(tmp_path, subjects, order):
    with pytest.raises(DataError, match=f"Line {4 if subjects[0] == 'a' else 2} has a stray quote"):
        saved(tmp_path, "d.csv", unquoted(subjects, ",", order))


@pytest.mark.parametrize(
    "text",
    [
        'subject,size,links,kind\n"Re,1.5,2,worm\n5",3,4,ham\na,5,6,ham\nb,7,8,spam\n',
        'subject,kind\n"Re,worm\na,ham\nb,spam\n5",ham\nc,spam\n',
    ],
)
def test_a_stray_quote_is_found_on_a_row_whose_label_no_other_has(tmp_path, text):
    with pytest.raises(DataError, match="Line 2 has a stray quote"):
        saved(tmp_path, "d.csv", text)


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("order", [["text", "kind"], ["kind", "text"]])
def test_quoted_values_may_span_lines(tmp_path, separator, order):
    texts = ["Hello, you\nand, me", 'a "b", c\n\nd, e', "x", "spam, eggs\nmore"]
    table = pd.DataFrame({"text": texts, "kind": TABLE["kind"]})[order]
    assert saved(tmp_path, "d.csv", table.to_csv(index=False, sep=separator)).X["text"].tolist() == texts


def test_a_quoted_value_in_a_tsv_may_hold_tabs_on_every_line(tmp_path):
    table = pd.DataFrame({"text": ["a", "To:\tyou\nFrom:\tme", "b", "c"], "kind": TABLE["kind"]})
    assert saved(tmp_path, "d.tsv", table.to_csv(index=False, sep="\t")).X["text"].tolist() == table["text"].tolist()


def test_a_file_without_a_header(tmp_path):
    TABLE.to_csv(tmp_path / "d.csv", index=False, header=False)
    TABLE.to_excel(tmp_path / "d.xlsx", index=False, header=False)
    for path in tmp_path.iterdir():
        assert_is_the_table(read(path, header=",".join(TABLE)))
        numbered = read(path, "-1", header="none")
        assert (numbered.X["0"].tolist(), numbered.y.tolist()) == (TABLE["bytes"].tolist(), TABLE["kind"].tolist())
        for label in ("kind", "spam", "3"):
            with pytest.raises(DataError, match="seems to have no header"):
                read(path, label)
        with pytest.raises(DataError, match="5 columns, and --header names 2"):
            read(path, header="a,kind")


def test_numbers_may_be_a_header(tmp_path):
    assert saved(tmp_path, "d.csv", "0,1,2\n5,6,1\n7,8,0\n", "2").y.tolist() == [1, 0]
    assert saved(tmp_path, "d.csv", "0.5,1.5,kind\n5,6,1\n7,8,0\n").y.tolist() == [1, 0]


def test_zeek_logs_that_were_joined_and_labelled(tmp_path):
    head = "#separator \\x09\n#fields\tlocal\turi\tparents   kind\n#types\tbool\tstring\tset[string]   string\n"
    data = saved(tmp_path, "conn.log.labeled", f'{head}T\t"a\t-   bad\n#close\tnow\n{head}F\t#b"\t(empty)   good\n')
    assert data.X[["local", "uri"]].to_numpy().tolist() == [[True, '"a'], [False, '#b"']]
    assert data.y.tolist() == ["bad", "good"]
    with pytest.raises(DataError, match="Line 4 has 2 values"):
        saved(tmp_path, "conn.log", f"{head}T\ta\n")


def test_arff_keeps_fractions_and_reads_sparse_rows(tmp_path):
    head = "@relation r\n@attribute a integer\n@attribute b numeric\n@attribute kind {no,yes}\n@data\n"
    data = saved(tmp_path, "d.arff", head + "{0 1.5,2 yes}\n{1 4}\n")
    assert (data.X.to_numpy().tolist(), data.y.tolist()) == ([[1.5, 0], [0, 4]], ["yes", "no"])
    with pytest.raises(DataError, match=r"maybe.*line 6"):
        saved(tmp_path, "d.arff", head + "1,2,maybe\n")


def test_json_lines_names_inner_keys_and_faulty_lines(tmp_path):
    line = '{"id": {"port": 80}, "zip": "10001", "kind": 1}\n'
    assert saved(tmp_path, "d.jsonl", line).X.to_dict("records") == [{"id.port": 80, "zip": "10001"}]
    for fault, message in [("{", "Line 2 is not JSON"), ("[1]", "no object"), ("[" * 200_000, "nests too deeply")]:
        with pytest.raises(DataError, match=message):
            saved(tmp_path, "d.jsonl", line + fault)


def test_files_that_expand_hugely_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(expansion, "_ANY_RATIO_BYTES", 2**20)
    text = b"a,kind\n" + b"0,0\n" * 2**19
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(text))
    (tmp_path / "d.svm.bz2").write_bytes(bz2.compress(text[:7] + b"0" * 2**21))
    for name in ("d.csv.zip", "d.xlsx"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("d.csv", text)
    np.savez_compressed(tmp_path / "d.npz", X=np.zeros((2**17, 2)), kind=np.zeros(2**17))
    pd.DataFrame({"a": np.zeros(2**20), "kind": 0}).to_parquet(tmp_path / "zeros.parquet")
    pd.DataFrame({"a": ["x" * 10_000] * 1000, "kind": 0}).to_parquet(tmp_path / "texts.parquet")
    for path in tmp_path.iterdir():
        with pytest.raises(DataError, match="expands to over 200 times"):
            read(path)
    (tmp_path / "d.mbox.gz").write_bytes(gzip.compress(b"From a\n" + text))
    with pytest.raises(DataError, match="expands to over 200 times"):
        feint.read_mail(tmp_path / "d.mbox.gz")


def test_a_few_values_cannot_make_a_huge_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["a", "kind"])
    book.active["XFD9000"] = "x"
    book.save(tmp_path / "d.xlsx")
    with pytest.raises(DataError, match="Cell XFD9000"):
        read(tmp_path / "d.xlsx")
    with pytest.raises(DataError, match="5,000 different keys"):
        saved(tmp_path, "d.jsonl", "".join(json.dumps({f"k{i}": 1}) + "\n" for i in range(5000)))
    with pytest.raises(DataError, match="Line 2 has 1 values"):
        saved(tmp_path, "d.csv", "kind," + ",".join(f"c{j}" for j in range(5000)) + "\n" + "1\n" * 100_000)
