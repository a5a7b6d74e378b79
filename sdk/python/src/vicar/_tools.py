"""What the frameworks' adapters have in common."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ._errors import Error, Refusal
from ._values import text_of


def for_model(error: Error) -> str:
    """Give the tool result that stands for a call that did not run, or was not released."""
    if isinstance(error, Refusal) and error.output is not None:
        return f"{error} Its output was: {text_of(error.output)}"
    return str(error)


def without(schema: Mapping[str, Any], hidden: Collection[str]) -> dict[str, Any]:
    """Give a tool's JSON Schema less some of its arguments."""
    shown = dict(schema)
    if "properties" in schema:
        shown["properties"] = {k: v for k, v in schema["properties"].items() if k not in hidden}
    if "required" in schema:
        shown["required"] = [name for name in schema["required"] if name not in hidden]
    return shown


def task_in(args: object) -> str:
    """Give the words of a sub-agent's arguments, as its task."""
    return "\n".join(_strings(args))


def with_task(args: Any, task: str) -> Any:
    """Put a task whose handles were replaced back, if it came from one argument."""
    if isinstance(args, dict) and len(texts := list(_strings(args))) == 1:
        return {name: task if value == texts[0] else value for name, value in args.items()}
    return args


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
