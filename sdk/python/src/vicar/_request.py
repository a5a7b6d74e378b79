"""One request to vicar, as a step."""

from __future__ import annotations

import json

from ._errors import Conflict, Invalid, NoGrant, NotFound, Refusal, TooLarge, Unavailable
from ._values import dumps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._http import Endpoint, Response

_ERRORS = {400: Invalid, 401: NoGrant, 404: NotFound, 409: Conflict, 413: TooLarge}
_decoder = json.JSONDecoder()


class Request:
    """A GET, or with a body a POST. It gives vicar's answer if that is an allow, or raises."""

    __slots__ = ("_bytes", "_endpoint", "_text")

    def __init__(self, endpoint: Endpoint, token: str, path: str, body: object = None) -> None:
        # A lone surrogate comes out as its JSON escape.
        data = None if body is None else dumps(body).encode(errors="backslashreplace")
        self._endpoint, self._bytes = endpoint, endpoint.compose(path, token, data)

    def run(self) -> dict[str, Any]:
        return self._answer(self._endpoint.send(self._bytes))

    async def arun(self) -> dict[str, Any]:
        return self._answer(await self._endpoint.asend(self._bytes))

    def _answer(self, response: Response) -> dict[str, Any]:
        self._text = response.body.decode(errors="replace")
        try:
            answer = _decoder.raw_decode(self._text)[0]
        except ValueError:
            answer = None
        if isinstance(answer, dict):
            if response.status == 200 and answer.get("decision", "allow") == "allow":
                return answer
            if "code" in answer and "decision" in answer:
                raise Refusal(
                    answer["code"], answer["message"],
                    answer.get("approval"), answer.get("outcome"), answer.get("output"),
                )  # fmt: skip
            if "message" in answer:
                raise _ERRORS.get(response.status, Unavailable)(answer["message"])
        raise Unavailable(f"what answered is not vicar: its status was {response.status}")

    def verbatim(self, name: str) -> str:
        """Give a member of the answer as vicar wrote it, with every digit."""
        end = 0
        while True:
            key, end = _decoder.raw_decode(self._text, self._text.index('"', end))
            start = end + 1
            _, end = _decoder.raw_decode(self._text, start)
            if key == name:
                return self._text[start:end]


def segment(name: str) -> str:
    """Give an id as a part of a URL."""
    if name.isascii() and name.replace("_", "").replace("-", "").isalnum():
        return name
    from urllib.parse import quote

    return quote(name, safe="")


def present(**fields: object) -> dict[str, object]:
    """Make a body of the fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}
