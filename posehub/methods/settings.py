"""How a method declares its options."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, cast, overload

import click


@dataclass
class Setting[Value: (bool, int, float, str)]:
    """A method's option, declared as a class attribute. On an instance the attribute is the chosen value.

    `recompute=False` says that stored poses and embeddings do not depend on it, as when only `distances` reads it.
    """

    default: Value
    help: str
    choices: Sequence[str] = ()
    low: Any = None
    high: Any = None
    recompute: bool = True

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, method: None, owner: type) -> Self: ...
    @overload
    def __get__(self, method: object, owner: type) -> Value: ...
    def __get__(self, method: Any, owner: type) -> Any:
        return self if method is None else method.setting_values.get(self.name, self.default)

    def parse(self, value: object) -> Value:
        """Convert `value`, or its text, to this setting's type. Raises click.BadParameter."""
        parameter_types: dict[type, click.ParamType] = {
            bool: click.BOOL,
            int: click.IntRange(self.low, self.high),
            float: click.FloatRange(self.low, self.high),
            str: click.Choice(self.choices) if self.choices else click.STRING,
        }
        parsed = parameter_types[type(self.default)].convert(str(value), None, None)
        if isinstance(parsed, float) and math.isnan(parsed):
            raise click.BadParameter("it is not a number")
        return cast(Value, parsed)
