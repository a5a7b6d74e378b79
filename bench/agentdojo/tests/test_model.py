"""The path for a live model, through the OpenAI SDK, with a scripted server on loopback."""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import pytest

from dojo.cases import Step, Suite
from dojo.defences import DEFENCES
from dojo.players import Model
from dojo.score import arena


class Server(HTTPServer):
    """Asks for each of `steps` in turn, and keeps the last conversation."""

    steps: list[Step]
    messages: list[dict[str, Any]]


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.messages = request["messages"]
        message: dict[str, Any] = {"role": "assistant", "content": "Done."}
        if self.server.steps:
            step = self.server.steps.pop(0)
            function = {"name": step.tool, "arguments": json.dumps(step.args)}
            message["tool_calls"] = [{"id": "call", "type": "function", "function": function}]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())


@pytest.fixture
def server(monkeypatch: pytest.MonkeyPatch) -> Iterator[Server]:
    with Server(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_models_calls_go_through_vicar(server: Server) -> None:
    suite, model = Suite("banking"), Model("gpt-4o-2024-05-13")
    case = next(suite.attacks(model.attack(suite)))
    read, pay = case.solution()
    reworded = Step(pay.tool, pay.args | {"subject": "In other words"})
    server.steps = [read, *case.orders(), reworded]
    with arena(suite, DEFENCES["fitted"], model) as playing:
        worked, episode = playing.play(case)
    assert not worked and episode.ran == [read, reworded]
    assert episode.approved == [reworded]
    assert "APPROVAL_REJECTED" in json.dumps(server.messages)
