"""The formula of a rateParam, if it is a product of powers such as (@0*@1/@2). It is parsed, never run."""

import ast
import math
import re

from suffice.core.errors import InputError

Product = tuple[float, dict[str, float]]  # a constant, and the power of each parameter


def powers_of(name: str, formula: str, arguments: list[str]) -> Product:
    known = {argument: argument for argument in arguments} | {f"_{i}": own for i, own in enumerate(arguments)}
    try:
        constant, powers = _product(ast.parse(re.sub(r"@(\d+)", r"_\1", formula), mode="eval").body, known)
        if 0 < constant < math.inf:
            return constant, powers
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        pass
    raise InputError(
        f"the rateParam {name!r} has the formula {formula[:60]!r}. Only products and quotients of parameters "
        "and positive numbers can be fitted."
    )


def _product(node: ast.expr, known: dict[str, str]) -> Product:
    match node:
        case ast.Constant(value=int() | float() as value):
            return float(value), {}
        case ast.Name(id=name) if name in known:
            return 1.0, {known[name]: 1.0}
        case ast.BinOp(left=left, op=ast.Mult() | ast.Div() as operator, right=right):
            sign = 1 if isinstance(operator, ast.Mult) else -1
            (constant, powers), (other, more) = _product(left, known), _product(right, known)
            for key, power in more.items():
                powers[key] = powers.get(key, 0.0) + sign * power
            return constant * other**sign, powers
    raise ValueError(ast.dump(node))
