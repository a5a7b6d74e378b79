"""What a function takes. Importing inspect for that would slow the first decision."""

from __future__ import annotations

from types import FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_VARARGS, _GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x04, 0x20, 0x80, 0x200


class Signature:
    names: list[str]
    """Those of all parameters but *args and **kwargs."""
    positional: list[str]
    unnamed: list[str]
    """Those that cannot be passed by name."""
    defaults: dict[str, Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        # A decorator can change a function's signature, but only by giving it attributes.
        if isinstance(function, FunctionType) and not vars(function):
            self._read(function)
        else:
            self._inspect(function)

    def _read(self, function: FunctionType) -> None:
        code = function.__code__
        self.names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        self.positional = self.names[: code.co_argcount]
        self.unnamed = self.names[: code.co_posonlyargcount]
        last = zip(reversed(self.positional), reversed(function.__defaults__ or ()), strict=False)
        self.defaults = dict(last) | (function.__kwdefaults__ or {})
        self.is_variadic = bool(code.co_flags & _VARARGS)
        self.is_async = bool(code.co_flags & _COROUTINE)
        self.yields = bool(code.co_flags & (_GENERATOR | _ASYNC_GENERATOR))

    def _inspect(self, function: Callable[..., Any]) -> None:
        import inspect

        every = inspect.signature(function).parameters.values()
        self.names = [p.name for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self.positional = [p.name for p in every if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self.unnamed = [p.name for p in every if p.kind is p.POSITIONAL_ONLY]
        self.defaults = {p.name: p.default for p in every if p.default is not p.empty}
        self.is_variadic = any(p.kind is p.VAR_POSITIONAL for p in every)
        self.is_async = inspect.iscoroutinefunction(function)
        self.yields = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
