"""Formulas in the inputs. They are parsed into a tree of NumPy calls and never passed to `eval`."""

import ast
import re
import warnings
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from biasvar.arrays import Array, Function
from biasvar.settings.section import SettingError, suggest

MAX_LENGTH = 5000

_UNARY = (
    "abs sign sqrt cbrt square exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan "
    "sinh cosh tanh arcsinh arccosh arctanh floor ceil round sinc"
)
_BINARY = "minimum maximum arctan2 hypot power mod heaviside"
FUNCTIONS: dict[str, int] = (
    dict.fromkeys(_UNARY.split(), 1) | dict.fromkeys(_BINARY.split(), 2) | {"where": 3, "clip": 3}
)
_CONSTANTS = {"pi": np.pi, "e": np.e}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


class _NotAllowedError(Exception):
    pass


def _call(function: Callable[..., Any], *arguments: Function) -> Function:
    return lambda x: np.asarray(function(*(argument(x) for argument in arguments)), float)


def _name(name: str, dimension: int | None) -> Function:
    if name in _CONSTANTS:
        return lambda _: np.asarray(_CONSTANTS[name])
    if not re.fullmatch(r"x([1-9]\d{0,8})?", name):
        raise _NotAllowedError(f"it uses the unknown name {name}. Use x (or x1, x2, …), pi, e and numbers.")
    index = int(name[1:] or 1)
    if dimension is not None and (index > dimension or (name == "x" and dimension > 1)):
        inputs = "the only input is x" if dimension == 1 else f"the inputs are x1 … x{dimension}"
        raise _NotAllowedError(f"it uses {name}, but {inputs}. Change the formula or the inputs' dimension.")
    return lambda x: x[..., index - 1]


def _build(node: ast.expr, dimension: int | None) -> Function:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            value = np.asarray(float(number))
            return lambda _: value
        case ast.Name(id=name):
            return _name(name, dimension)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _call(_OPERATORS[type(op)], _build(operand, dimension))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _call(_OPERATORS[type(op)], _build(left, dimension), _build(right, dimension))
        case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
            sides = [_build(side, dimension) for side in (left, *others)]
            tests = [_call(_OPERATORS[type(op)], *sides[i : i + 2]) for i, op in enumerate(ops)]
            return reduce(lambda a, b: _call(np.multiply, a, b), tests)
        case ast.Call(ast.Name(id=name), arguments, []):
            if name not in FUNCTIONS:
                raise _NotAllowedError(f"{name} is not a known function. {suggest(name, FUNCTIONS)}")
            if len(arguments) != FUNCTIONS[name]:
                raise _NotAllowedError(f"{name} takes {FUNCTIONS[name]} argument(s), not {len(arguments)}.")
            return _call(getattr(np, name), *(_build(argument, dimension) for argument in arguments))
    raise _NotAllowedError(
        f"{ast.unparse(node)} is not allowed. Use numbers, x, pi, e, + - * / **, comparisons "
        "and plain function names such as sin(x)."
    )


@lru_cache(maxsize=1024)
def parse(text: str, dimension: int | None, key: str = "") -> Function:
    """The formula as a function. Without a dimension, any input's name is accepted."""
    try:
        if len(text) > MAX_LENGTH:
            raise RecursionError
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(text.replace("^", "**").split()), mode="eval")
        function = _build(tree.body, dimension)
        with np.errstate(all="ignore"):
            function(np.zeros((1, dimension))) if dimension else None
    except (SyntaxError, ValueError, OverflowError) as error:
        reason = f"{getattr(error, 'msg', error)}. Write every product with *, as in sin(2*pi*x)."
    except (RecursionError, MemoryError):
        reason = f"it is too long or too deeply nested. Keep it under {MAX_LENGTH} characters and 100 levels."
    except _NotAllowedError as error:
        reason = str(error)
    else:
        return lambda x: np.broadcast_to(function(x), x.shape[:-1])
    raise SettingError(key, f"= {text[:80]!r} is not a usable formula: {reason}")


def guarded(function: Function, key: str, *, signed: bool = True) -> Function:
    """The function, refusing values that would turn into wrong numbers further on."""

    def checked(x: Array) -> Array:
        with np.errstate(all="ignore"):
            values = function(x)
        lowest = -1e70 if signed else 0
        if values.size and not lowest <= values.min() <= values.max() <= 1e70:
            good = (values >= lowest) & (values <= 1e70)
            where = np.unravel_index(np.argmin(good), good.shape)
            point = ", ".join(f"{value:.6g}" for value in x[where][:5])
            need = "finite and below 1e70" if signed else "finite, below 1e70 and not negative"
            raise SettingError(
                key,
                f"is {values[where]:.6g} at x = {point}; it must be {need}. Change it or the inputs' range.",
            )
        return values

    return checked


def check_formula(given: Any) -> str:
    if isinstance(given, bool) or not isinstance(given, str | int | float):
        raise SettingError("", f'must be a formula in quotes, such as "sin(2*pi*x)", not {given!r}.')
    parse(str(given), None)
    return str(given)


def _check_size(given: Any) -> float | str:
    text = check_formula(given)
    if isinstance(given, str):
        return text
    if given < 0:
        raise SettingError("", f"must be at least 0, not {given!r}.")
    return float(given)


Formula = Annotated[str, PlainValidator(check_formula)]
Size = Annotated[float | str, PlainValidator(_check_size)]
Weights = Annotated[
    str | None,
    PlainValidator(lambda given: given if given in (None, "inverse_variance") else check_formula(given)),
]
