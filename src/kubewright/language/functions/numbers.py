"""Mathematical functions. Angles are in radians."""

import math
from collections.abc import Callable
from random import random
from typing import Any

from kubewright.language.functions.declaration import declare
from kubewright.language.values.arithmetic import calculate
from kubewright.language.values.basic import BadValue, is_number
from kubewright.language.values.times import Duration
from kubewright.model.values.quantities import Quantity

_OF_ONE_NUMBER: dict[str, tuple[Callable[[float], float], str]] = {
    "ceil": (math.ceil, "Rounded up"),
    "floor": (math.floor, "Rounded down"),
    "round": (lambda x: math.floor(x) + (x % 1 >= 0.5), "The nearest whole number; a half goes up"),
    "sqrt": (math.sqrt, "The square root"),
    "exp": (math.exp, "`e()` to this power"),
    "log": (math.log, "The natural logarithm"),
    "log10": (math.log10, "The logarithm to base 10"),
    "sin": (math.sin, "The sine"),
    "cos": (math.cos, "The cosine"),
    "tan": (math.tan, "The tangent"),
    "cot": (lambda x: 1 / math.tan(x), "The cotangent"),
    "asin": (math.asin, "The arcsine"),
    "acos": (math.acos, "The arccosine"),
    "atan": (math.atan, "The arctangent"),
    "haversin": (lambda x: (1 - math.cos(x)) / 2, "Half the versine"),
    "degrees": (math.degrees, "From radians"),
    "radians": (math.radians, "From degrees"),
}


def _declare(name: str, parameters: str, compute: Callable[..., float], help: str) -> None:
    @declare(name, dict.fromkeys(parameters, object), float, help)
    def body(*numbers: Any) -> float:
        for each in numbers:
            if not is_number(each):
                raise BadValue(f"{name}() needs a number, not", each)
        try:
            result = float(compute(*numbers))
        except (ValueError, ArithmeticError):
            result = math.nan
        if not math.isfinite(result):  # which JSON cannot hold
            raise BadValue(f"{name}() has no finite value for", numbers[0])
        return result


for _name, _entry in _OF_ONE_NUMBER.items():
    _declare(_name, "x", *_entry)
_declare("atan2", "yx", math.atan2, "The angle of the point (x, y)")
_declare("e", "", lambda: math.e, "The base of the natural logarithm")
_declare("pi", "", lambda: math.pi, "Half a turn")
declare("rand", {}, float, "A random number from 0 to below 1", purity="random")(lambda: random())


@declare("sign", {"x": object}, int, "-1, 0 or 1")
def _sign(value: Any) -> int:
    if isinstance(value, Quantity | Duration):
        value = float(value.amount if isinstance(value, Quantity) else value.seconds)
    if not is_number(value):
        raise BadValue("this needs a number, a quantity or a duration, not", value)
    return int(value > 0) - int(value < 0)


@declare("abs", {"x": object}, object, "A number, quantity or duration without its sign")
def _absolute(value: Any) -> Any:
    return calculate("*", value, -1) if _sign(value) < 0 else value
