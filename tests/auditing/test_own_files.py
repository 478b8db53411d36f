"""Feint replaces only the files that it wrote, as it wrote them."""

import json
import shutil
from pathlib import Path

import pytest

from feint.auditing.storage import write_folder
from feint.core.errors import DataError

AUDIT = "audit model.json mail.csv --label kind --positive spam --effort quick --out run".split()


def contents():
    return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


def test_the_users_own_examples_outlive_every_run(workspace, feint_command):
    feint_command(*AUDIT, "--redact")
    shutil.copy("mail.csv", "run/examples.csv")
    assert feint_command(*AUDIT[:2], "run/examples.csv", *AUDIT[3:], "--redact").code == 0
    assert "not from Feint" in feint_command(*AUDIT).err
    assert Path("run/examples.csv").read_bytes() == Path("mail.csv").read_bytes()


def test_an_input_that_feint_wrote_is_not_replaced(workspace, feint_command):
    feint_command(*AUDIT)
    before = contents()
    assert "is an input" in feint_command(*AUDIT, "--train", "run/examples.csv", "--redact").err
    assert contents() == before


def test_a_changed_file_or_a_folder_of_that_name_is_kept(workspace, feint_command):
    feint_command(*AUDIT)
    with Path("run/examples.csv").open("a") as file:
        file.write("checked by hand\n")
    before = contents()
    assert [feint_command(*AUDIT, *more).code for more in ([], ["--redact"])] == [2, 2]
    assert contents() == before
    Path("run/examples.csv").unlink()
    Path("run/examples.csv").mkdir()
    shutil.copy("mail.csv", "run/examples.csv")
    assert feint_command(*AUDIT).code == 2
    assert Path("run/examples.csv/mail.csv").exists()


def test_a_folder_without_hashes_is_known_by_how_its_files_open(workspace, feint_command):
    def forget_hashes():
        stored = json.loads(Path("run/results.json").read_text())
        Path("run/results.json").write_text(json.dumps({key: stored[key] for key in stored if key != "files"}))

    feint_command(*AUDIT)
    forget_hashes()
    assert feint_command(*AUDIT).code == 0
    forget_hashes()
    shutil.copy("mail.csv", "run/evasion.csv")
    assert feint_command(*AUDIT).code == 2


def test_other_commands_folders_are_guarded_alike(tmp_path):
    files = {"game.json": json.dumps({"format_version": 1, "versions": {"feint": "1"}}, indent=2), "game.csv": "a\n"}
    for _ in range(2):
        write_folder(tmp_path, files, list(files))
    (tmp_path / "game.csv").write_text("mine\n")
    with pytest.raises(DataError, match="would be lost"):
        write_folder(tmp_path, files, list(files))
