"""Reading constraints such as ``"2 * a + b <= 1"`` into coefficients. Nothing is evaluated.

A linear expression is a vector with one coefficient per factor, followed by a constant.
"""

import ast
import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from skactive.inputs import Floats, listing
from skactive.spaces.factors import is_number

_PLACEHOLDER = "_factor_"
_RELATIONS: dict[type[ast.cmpop], tuple[int, Literal["<", "<=", "=="]]] = {
    ast.Lt: (1, "<"),
    ast.LtE: (1, "<="),
    ast.Eq: (1, "=="),
    ast.GtE: (-1, "<="),
    ast.Gt: (-1, "<"),
}


class Constraint(NamedTuple):
    """One row of constraints: ``coefficients @ values``, a relation and a bound."""

    coefficients: Floats
    relation: Literal["<", "<=", "=="]
    bound: float


def parse_constraint(text: str, names: Sequence[Hashable]) -> list[Constraint]:
    """Return the comparisons in `text`; a chain such as ``a < b < c`` holds several."""
    if not isinstance(text, str):
        raise TypeError(
            f"A constraint is text such as 'a + b <= 1', got {text!r}. "
            "Pass a function as `feasible`."
        )
    try:
        return list(_comparisons(ast.parse(_as_python(text, names), mode="eval").body, names))
    except (RecursionError, MemoryError):
        text, problem = text[:60] + "...", "it has too many terms; about 2,500 is the most"
    except SyntaxError:
        problem = "write it like '2 * a + b <= 1', with factors from " + listing(names)
    except ValueError as error:
        problem = str(error)
    raise ValueError(f"Cannot use the constraint {text!r}: {problem}.")


def _as_python(text: str, names: Sequence[Hashable]) -> str:
    """Replace names, which may hold spaces or signs, by identifiers that give their position."""
    positions = {f"`{name}`": j for j, name in enumerate(names)}
    positions |= {str(name): j for j, name in enumerate(names) if re.search(r"[^\d.]", str(name))}
    longest_first = "|".join(map(re.escape, sorted(positions, key=len, reverse=True)))
    pattern = rf"(?<![\w.])(?:{longest_first})(?!\w)"
    text = re.sub(pattern, lambda match: f"{_PLACEHOLDER}{positions[match[0]]}", text)
    text = " ".join(text.replace("≤", "<=").replace("≥", ">=").split())
    return re.sub(r"(?<![<>=!])=(?!=)", "==", text)


def _comparisons(node: ast.expr, names: Sequence[Hashable]) -> Iterator[Constraint]:
    if not isinstance(node, ast.Compare) or any(type(op) not in _RELATIONS for op in node.ops):
        raise ValueError("it must compare two sides with <=, <, ==, > or >=")
    sides = [_linear(side, names) for side in (node.left, *node.comparators)]
    for operator, (left, right) in zip(node.ops, pairwise(sides), strict=True):
        sign, relation = _RELATIONS[type(operator)]
        difference = sign * (left - right)
        if not difference[:-1].any():
            raise ValueError("it compares no factor")
        yield Constraint(difference[:-1], relation, -float(difference[-1]))


def _linear(node: ast.expr, names: Sequence[Hashable]) -> Floats:
    terms = np.zeros(len(names) + 1)
    match node:
        case ast.Constant(value=int() | float() as number) if is_number(number):
            terms[-1] = number
            return terms
        case ast.Name(id=name):
            if name not in (f"{_PLACEHOLDER}{j}" for j in range(len(names))):
                raise ValueError(f"{name!r} is not a factor; the space has {listing(names)}")
            terms[int(name.removeprefix(_PLACEHOLDER))] = 1.0
            return terms
        case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
            return _linear(operand, names) * (-1.0 if isinstance(sign, ast.USub) else 1.0)
        case ast.BinOp():
            steps = []
            while isinstance(node, ast.BinOp):  # a long sum nests too deeply to recurse into
                steps.append((node.op, node.right))
                node = node.left
            combined: Floats | None = _linear(node, names)
            while steps and combined is not None:
                operator, right = steps.pop()
                combined = _combine(combined, operator, _linear(right, names))
            if combined is not None:
                return combined
    raise ValueError(
        "it must be linear, a sum of factors times numbers; pass other rules as `feasible`"
    )


def _combine(left: Floats, operator: ast.operator, right: Floats) -> Floats | None:
    match operator:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult() if not left[:-1].any():
            return float(left[-1]) * right
        case ast.Mult() if not right[:-1].any():
            return left * float(right[-1])
        case ast.Div() if not right[:-1].any() and right[-1] != 0:
            return left / float(right[-1])
    return None
