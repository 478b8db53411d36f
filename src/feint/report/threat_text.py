"""A threat, in words."""

import math
from typing import Any

from feint.core.words import Words
from feint.report.wording import amount

NORMS = {
    "l0": "Each changed column has a price, however far it moves, and the prices add up (l0).",
    "l1": "The costs of the changed columns add up (l1).",
    "l2": "The cost is the root of the columns' squared costs, added up (l2).",
    "linf": "The cost is that of the dearest single change (linf).",
    "text": "Each edit of a word has a price, and the prices add up.",
}
ACCESS = {
    "model": "The attacker knows the model in full.",
    "scores": "The attacker can query the model and see its scores.",
    "decisions": "The attacker can query the model and see only its decisions.",
    "none": "The attacker cannot query the model, and gets one try for each row.",
}


def feature_rows(features: dict[str, dict[str, Any]], norm: str) -> list[tuple[list[str], str, str]]:
    """Columns that share their settings, what may be done to them, and the price. Frozen ones come first."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name, settings in features.items():
        groups.setdefault((_moves(settings), _price(settings, norm)), []).append(name)
    return sorted(((names, *text) for text, names in groups.items()), key=lambda row: bool(row[2]))


def word_rows(settings: dict[str, Any]) -> list[tuple[list[str], str, str]]:
    """The same, for a text."""
    words, anything = Words.from_dict(settings), ["any word"]
    moves = [
        (list(words.addable or anything), "Added at the end", words.add),
        (anything, "Removed", words.remove),
        (anything, "Misspelt", words.obfuscate),
    ]
    rows = [(names, move, f"{amount(price, 6)} each" if price else "Not allowed") for names, move, price in moves]
    rows += [
        (list(names), limit, "")
        for names, limit in ((words.keep, "Never removed"), (words.intact, "Never changed"))
        if names
    ]
    return rows + [([word], "As above", f"Times {amount(factor, 6)}") for word, factor in words.factors.items()]


def _moves(settings: dict[str, Any]) -> str:
    move, changes = settings.get("move", "any"), _blank_prices(settings)
    blank = [f"may be {' or '.join(f'{change}ed' for change in changes)}"] * bool(changes)
    if move == "fixed":
        return ", but ".join(["Cannot change", *blank])
    blank += ["never filled"] * ("fill_cost" in settings and "fill" not in changes)
    if "values" in settings:
        listed = settings["values"]
        parts = [
            "Any of " + ", ".join(map(str, listed[:12])) + (f" and {len(listed) - 12:,} more" * (len(listed) > 12))
        ]
    elif settings.get("category"):
        parts = ["Any category"]
    else:
        parts = [{"any": "Up or down", "up": "Up only", "down": "Down only"}[move]]
    phrases = {"step": "in steps of {}", "min": "at least {}", "max": "at most {}", "max_change": "by at most {}"}
    parts += [phrase.format(amount(settings[key], 6)) for key, phrase in phrases.items() if key in settings]
    parts += [f"by at most {settings['max_ratio'] * 100:g}% of its value"] if "max_ratio" in settings else []
    return ", ".join(parts + blank)


def _price(settings: dict[str, Any], norm: str) -> str:
    cost, parts = amount(settings.get("cost", 1), 6), []
    if settings.get("move") != "fixed":
        unit = (
            "unit (its size and the bounds are withheld)"
            if "withheld" in settings
            else amount(settings.get("unit", 1), 6)
        )
        flat = norm == "l0" or "values" in settings or settings.get("category")
        parts.append(f"{cost} for a change" if flat else f"{cost} per {unit}")
    changes: dict[str, list[str]] = {}
    for change, price in _blank_prices(settings).items():
        changes.setdefault(cost if norm == "l0" else amount(price, 6), []).append(change)
    return "; ".join(parts + [f"{price} to {' or '.join(names)}" for price, names in changes.items()])


def _blank_prices(settings: dict[str, Any]) -> dict[str, float]:
    """What the threat states that it costs to blank a value and to fill one, if it allows them."""
    blank = settings.get("missing_cost", math.inf)
    prices = {"blank": blank, "fill": float(settings.get("fill_cost", blank))}
    return {change: price for change, price in prices.items() if math.isfinite(price)}
