"""The commented threat file that `feint init` prints."""

import json
import re
from typing import Any

from feint.core.containers import row_shape
from feint.core.threat import Threat

_MOST_CATEGORIES = 100
_HEAD = """\
# A threat: what an attacker may change in a malicious row, and what each change costs them.
# As it stands every column can move, and crossing its observed range costs 1. Edit it to fit your attacker:
#
#   move = "fixed"       they cannot change it (or "up", "down", "any")
#   cost = 5, unit = 10  moving it by 10 costs 5; for a category, any switch costs 5
#   step = 1             a changed value is a multiple of this
#   min = 0, max = 24    a changed value stays within these
#   max_change = 3       the largest move (max_ratio = 0.1 makes it a share of the row's value)
#   values = ["a", "b"]  the only categories that they can switch to
#   missing_cost = 0.5   they can blank or fill it, at this price
#   fill_cost = 2        the price of filling a blank, or inf to forbid it; otherwise that of the move from 0
#
# Proofs hold only within the limits that you set, so set only those that the attacker really faces.
# A name can be a pattern, such as "nb_*".

norm = "l1"  # "l1" sums the columns' costs; also "l2", "linf" (the largest) and "l0" (cost per changed column)
# budget = 0.1  # the most that they will pay
# rules = ["a + b <= c"]

"""
WORDS_TEMPLATE = """\
# A threat: what an attacker may do to a message, and what each edit costs them. Edit it to fit your attacker.
# Proofs hold only within the limits that you set, so set only those that the attacker really faces.

# budget = 3  # the most that they will pay

[words]
add = 1  # the price of a word added at the end; false forbids it
remove = 1
obfuscate = 1  # a word misspelt, as in fr3e or fr_ee
# addable = ["meeting", "thanks"]  # the only words that may be added
# keep = ["prize"]  # words that may be misspelt but not removed
# intact = ["http"]  # words that may be neither
# factors = { free = 5 }  # multiplies a word's prices
"""


def threat_template(X: Any) -> str:
    loose, tight = Threat.infer(X), Threat.infer(X, ranges=True)
    if row_shape(X):
        head, open_ended, observed = _HEAD, {"default": loose.default}, {"default": tight.default}
    else:
        head, open_ended, observed = f"{_HEAD}[features]\n", dict(loose.features), dict(tight.features)
    lines = []
    for name, feature in open_ended.items():
        settings = ", ".join(f"{key} = {_toml(value)}" for key, value in feature.to_dict().items())
        seen = observed[name]
        if seen.values is None:
            comment = "no numbers" if seen.min is None else f"min = {_toml(seen.min)}, max = {_toml(seen.max)}"
        else:
            few = len(seen.values) <= _MOST_CATEGORIES
            comment = f"values = {_toml(seen.values)}" if few else f"{len(seen.values):,} categories"
        key = str(name) if re.fullmatch(r"[A-Za-z0-9_-]+", str(name)) else _toml(str(name))
        lines.append(f"{key} = {{ {settings or 'cost = 1'} }}  # observed: {comment}\n")
    return head + "".join(lines)


def _toml(value: Any) -> str:
    # JSON's strings, numbers and lists are TOML's too, but for the one control character that JSON leaves bare.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
