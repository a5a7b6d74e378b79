"""Python's values as JSON, and back."""

from __future__ import annotations

import json
import os
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Set
from enum import Enum
from math import isfinite

from ._errors import Invalid

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def dumps(value: object) -> str:
    """Give any value as JSON. What JSON has no form for is taken as its text."""
    try:
        try:
            return _encode(value)
        except (TypeError, ValueError):
            return _spell(value)
    except RecursionError:
        raise Invalid("a value holds itself, or is nested too deeply") from None


def _spell(value: Any) -> str:
    if value is None or isinstance(value, str | int):
        return _encode(value)
    if isinstance(value, float):
        return _encode(value if isfinite(value) else str(value))
    if isinstance(value, Mapping):
        members = (f"{_encode(_key(key))}:{_spell(item)}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple | Set):
        return "[" + ",".join(map(_spell, value)) + "]"
    from decimal import Decimal

    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    return _spell(_simpler(value))


def _key(key: object) -> str:
    return str(key.value if isinstance(key, Enum) else key)


def _simpler(value: Any) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Iterator | AsyncIterator):
        raise Invalid(f"a {type(value).__name__} cannot be checked before it is read; use a list")
    fields = _fields(value)
    return str(value) if fields is None else fields


def _fields(value: Any) -> dict[str, Any] | None:
    """Give the fields of a dataclass or a pydantic model."""
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if not hasattr(type(value), "model_fields"):
        return None
    computed = getattr(type(value), "model_computed_fields", ())
    return dict(value) | {name: getattr(value, name) for name in computed}


def restore(original: Any, checked: Any) -> Any:
    """Give what vicar returned for a value, in that value's own types where it can."""
    if original is checked or json.loads(dumps(original)) == checked:
        return original
    if isinstance(original, os.PathLike) and isinstance(checked, str):
        return type(original)(checked)  # type: ignore[call-arg]
    if type(original) in (list, tuple) and isinstance(checked, list):
        return type(original)(map(restore, original, checked))
    fields = original if isinstance(original, dict) else _fields(original)
    if fields is None or not isinstance(checked, dict):
        return checked
    restored = {name: restore(fields.get(name), item) for name, item in checked.items()}
    if fields is original:
        return restored
    import copy

    changed = copy.copy(original)
    for name, item in restored.items():
        if name not in getattr(type(original), "model_computed_fields", ()):
            object.__setattr__(changed, name, item)  # A frozen one too: this copy is ours.
    return changed


def needed_blanks(
    given: Mapping[str, Any], checked: Mapping[str, Any], required: Collection[str]
) -> dict[str, Any]:
    """Give the blanks that vicar dropped as no target, but that the tool has no default for."""
    dropped = ((name, given[name]) for name in required if name in given and name not in checked)
    return {name: value for name, value in dropped if value is None or value == ""}


def text_of(value: object) -> str:
    """Give a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dumps(value)


def describe(error: BaseException) -> str:
    """Give all that a model might be shown of an exception."""
    return str(error) or type(error).__name__
