"""Linear rules between columns, such as `nb_dots + nb_hyphens <= length_url`. Parsed, never run."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from feint.core.errors import ThreatError

_SIGNS = {ast.LtE: (1,), ast.GtE: (-1,), ast.Eq: (1, -1)}
_CONSTANT = ""  # the key of the constant among a sum's terms


@dataclass(frozen=True)
class Inequality:
    """The sum of weight times column, plus the constant, is at most zero."""

    weights: dict[str, float]
    constant: float


def parse_rule(rule: str) -> list[Inequality]:
    """Turn one rule into inequalities. A name that is no identifier goes in backticks."""
    if not isinstance(rule, str):
        raise ThreatError(f'A rule is text, such as "a + b <= c", not {rule!r}.')
    quoted = re.sub(r"`([^`]+)`", lambda match: repr(match[1]), rule.strip())
    try:
        match ast.parse(quoted, mode="eval").body:
            case ast.Compare(left, operators, others) if all(type(op) in _SIGNS for op in operators):
                sides = [_terms(side) for side in (left, *others)]
                return [
                    _inequality(_sum((sign, first), (-sign, second)))
                    for operator, (first, second) in zip(operators, pairwise(sides), strict=True)
                    for sign in _SIGNS[type(operator)]
                ]
        raise ValueError(rule)
    except (RecursionError, MemoryError):  # the second is how Python's parser reports its own depth
        raise ThreatError(f"The rule that starts {rule[:40]!r} nests too deeply. Write it more simply.") from None
    except (SyntaxError, ValueError, ArithmeticError):
        raise ThreatError(
            f"The rule {rule!r} is not a linear comparison. Compare sums of numbers times columns with "
            "<=, >= or ==, and put `unusual names` in backticks."
        ) from None


def _inequality(terms: dict[str, float]) -> Inequality:
    constant = terms.pop(_CONSTANT, 0.0)
    if not terms:
        raise ValueError("no column")
    return Inequality(terms, constant)


def _sum(*parts: tuple[float, dict[str, float]]) -> dict[str, float]:
    total: dict[str, float] = defaultdict(float)
    for factor, terms in parts:
        for name, weight in terms.items():
            total[name] += factor * weight
    return dict(total)


def _terms(node: ast.expr) -> dict[str, float]:
    match node:
        case ast.Name(name) | ast.Constant(str(name)) if name:
            return {name: 1.0}
        case ast.Constant(int() | float() as value):
            return {_CONSTANT: float(value)}
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _sum((-1 if isinstance(sign, ast.USub) else 1, _terms(operand)))
        case ast.BinOp(left, operator, right):
            first, second = _terms(left), _terms(right)
            match operator:
                case ast.Add() | ast.Sub():
                    return _sum((1, first), (-1 if isinstance(operator, ast.Sub) else 1, second))
                case ast.Mult() if first.keys() == {_CONSTANT}:
                    return _sum((first[_CONSTANT], second))
                case ast.Mult() if second.keys() == {_CONSTANT}:
                    return _sum((second[_CONSTANT], first))
                case ast.Div() if second.keys() == {_CONSTANT}:
                    return _sum((1 / second[_CONSTANT], first))
    raise ValueError("not linear")
