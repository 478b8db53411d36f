"""Runs the command in this process, which spares each test the imports."""

import sys
from dataclasses import dataclass

import pytest

from feint.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def run(capfd, *words):
    capfd.readouterr()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["feint", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            main()
    return Outcome(exit.value.code or 0, *capfd.readouterr())
