"""The base of every schema model, and pydantic's errors as findings."""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, PrivateAttr, ValidationError, model_validator
from pydantic_core import ErrorDetails

from ._errors import ConfigError
from ._findings import Finding, Position, did_you_mean
from ._tree import Tree, locate


class Model(BaseModel):
    """A frozen block of settings that refuses unknown keys and remembers where each value was written."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
        validate_by_name=True,
    )

    _tree: Tree | None = PrivateAttr(default=None)

    @model_validator(mode="wrap")
    @classmethod
    def _remember_tree(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(data, Tree):
            return validate(data)
        # A key with nothing after it counts as not written.
        model = validate({key: value for key, value in data.items() if value is not None})
        model._tree = data
        return model

    def position(self, *path: str | int) -> Position | None:
        """Where the value at `path` was written, else its nearest written parent; None for a model built in code."""
        return None if self._tree is None else locate(self._tree, path)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__dict__ == self.__dict__

    @classmethod
    def keys_in_file(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


M = TypeVar("M", bound=Model)


def model_within(annotation: Any) -> type[Model] | None:
    """The model that a field holds, directly or inside a container."""
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(model_within, get_args(annotation))), None)


def _model_at(model: type[Model], path: Sequence[str | int]) -> type[Model]:
    for step in path:
        for name, field in model.model_fields.items():
            if step == (field.alias or name):
                model = model_within(field.annotation) or model
                break
    return model


_PLAINER = {
    "model_type": "expected keys and values",
    "dict_type": "expected keys and values",
    "tuple_type": "expected a list",
    "string_type": "expected text (quote it)",
}


def _finding(model: type[Model], tree: Tree, error: ErrorDetails, prefix: Sequence[str]) -> Finding:
    path = [step for step in error["loc"] if step != "[key]"]
    name = ".".join(str(step) for step in (*prefix, *path))
    position = locate(tree, path)
    if error["type"] == "extra_forbidden":
        known = _model_at(model, path[:-1]).keys_in_file()
        hint = did_you_mean(str(path[-1]), known) or f"The keys here are: {', '.join(known)}."
        return Finding.error("unknown-key", f"unknown key '{name}'", position, hint)
    if error["type"] == "missing":
        return Finding.error("missing-key", f"'{name}' is required", position)
    reason = _PLAINER.get(error["type"], error["msg"].removeprefix("Value error, ").replace("Input should", "it must"))
    return Finding.error("invalid-value", f"'{name}' is {error['input']!r:.80}: {reason}", position)


def validate(model: type[M], tree: Tree, *prefix: str) -> M:
    """Build `model` from a loaded map, or raise ConfigError with every mistake. Messages put `prefix` before keys."""
    try:
        return model.model_validate(tree, by_name=False)
    except ValidationError as failure:
        raise ConfigError(*(_finding(model, tree, error, prefix) for error in failure.errors())) from None
