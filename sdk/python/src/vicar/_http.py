"""Just enough HTTP/1.1 to talk to vicar, from threads and from any event loop.

Importing http.client alone would double the time to the first decision, and it has no async side.
A request is never sent twice: one that was cut off may have been decided.
"""

from __future__ import annotations

import os
import select
import socket
import sys

from ._errors import Invalid, Unavailable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from ssl import SSLContext

PATIENCE = 120.0
"""Seconds to wait for an answer. A decision may wait for several webhooks."""

_MAX_IDLE = 32
_BLOCK = 1 << 16


class Response:
    """A response, as its bytes arrive."""

    __slots__ = ("_buffer", "_chunked", "_length", "body", "reusable", "status")

    def __init__(self) -> None:
        self._buffer = bytearray()
        self.status = 0
        self.body = bytearray()

    def feed(self, data: bytes) -> bool:
        """Take more bytes, and say whether the response is whole."""
        if not data:
            raise ConnectionError("the connection closed before the answer")
        self._buffer += data
        if not self.status and not self._take_head():
            return False
        if self._chunked:
            return self._take_chunks()
        self.body = self._buffer
        return len(self.body) >= self._length

    def _take_head(self) -> bool:
        end = self._buffer.find(b"\r\n\r\n")
        if end < 0:
            return False
        head = self._buffer[: end + 2].lower()
        del self._buffer[: end + 4]
        self._chunked = b"chunked" in _header(head, b"\ntransfer-encoding:")
        self._length = int(_header(head, b"\ncontent-length:") or 0)
        self.reusable = b"close" not in _header(head, b"\nconnection:")
        self.status = int(head[9:12])
        return True

    def _take_chunks(self) -> bool:
        while (end := self._buffer.find(b"\r\n")) >= 0:
            start, size = end + 2, int(self._buffer[:end].partition(b";")[0], 16)
            if size == 0:
                return self._buffer.endswith(b"\r\n\r\n")
            if len(self._buffer) < start + size + 2:
                break
            self.body += self._buffer[start : start + size]
            del self._buffer[: start + size + 2]
        return False


def _header(head: bytearray, name: bytes) -> bytearray:
    return head.partition(name)[2].partition(b"\r")[0]


class Endpoint:
    """An address, and the idle connections to it. Each request has a connection to itself."""

    def __init__(
        self,
        address: str | tuple[str, int],
        *,
        host: str = "localhost",
        prefix: str = "",
        tls: SSLContext | None = None,
        gone: Callable[[], bool] = lambda: False,
    ) -> None:
        self.address, self.closed = address, False
        self._host, self._prefix, self._tls, self._gone = host, prefix, tls, gone
        self._idle: list[socket.socket] = []
        self._pid = os.getpid()

    def compose(self, path: str, token: str, body: bytes | None) -> bytes:
        if not token.isprintable():
            raise Invalid("a token cannot hold a control character")
        head = (
            f"{'GET' if body is None else 'POST'} {self._prefix}{path} HTTP/1.1\r\n"
            f"Host: {self._host}\r\nAuthorization: Bearer {token}\r\n"
            f"Content-Length: {len(body or b'')}\r\n\r\n"
        )
        return head.encode() + (body or b"")

    def send(self, request: bytes) -> Response:
        with _Use(self) as use:
            use.connection = self._take() or self._connect()
            return use.exchange(request)

    async def asend(self, request: bytes) -> Response:
        import asyncio

        loop = asyncio.get_running_loop()
        with _Use(self) as use:
            async with asyncio.timeout(PATIENCE):
                use.connection = self._take() or await self._aconnect()
                if self._tls:
                    return await _in_thread(lambda: use.exchange(request))
                use.connection.setblocking(False)
                await loop.sock_sendall(use.connection, request)
                while not use.response.feed(await loop.sock_recv(use.connection, _BLOCK)):
                    pass
                return use.response

    def _take(self) -> socket.socket | None:
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self._drop_idle()  # They are the parent's.
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if not _readable(connection):  # An idle one has nothing to read but its end.
                return connection
            connection.close()

    def _connect(self) -> socket.socket:
        if self.closed or self._gone():
            raise ConnectionError("the host is closed" if self.closed else "its process has ended")
        if isinstance(self.address, str):
            connection = socket.socket(socket.AF_UNIX)
            try:
                connection.connect(self.address)
            except OSError:
                connection.close()
                raise
            return connection
        connection = socket.create_connection(self.address, PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            return self._tls.wrap_socket(connection, server_hostname=self.address[0])
        return connection

    async def _aconnect(self) -> socket.socket:
        return self._connect() if isinstance(self.address, str) else await _in_thread(self._connect)

    def keep(self, connection: socket.socket) -> None:
        if self.closed or len(self._idle) >= _MAX_IDLE:
            connection.close()
        else:
            self._idle.append(connection)

    def _drop_idle(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def close(self) -> None:
        self.closed = True
        self._drop_idle()

    __del__ = close


class _Use:
    """One request's use of a connection, which is kept only after a whole response."""

    __slots__ = ("_endpoint", "connection", "response")

    connection: socket.socket

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self.response = endpoint, Response()

    def __enter__(self) -> _Use:
        return self

    def exchange(self, request: bytes) -> Response:
        if self.connection.gettimeout() != PATIENCE:
            self.connection.settimeout(PATIENCE)
        self.connection.sendall(request)
        while not self.response.feed(self.connection.recv(_BLOCK)):
            pass
        return self.response

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error is None and self.response.reusable:
            self._endpoint.keep(self.connection)
        elif hasattr(self, "connection"):
            with self.connection:
                try:  # noqa: SIM105
                    self.connection.shutdown(socket.SHUT_RDWR)  # It wakes a thread that reads.
                except OSError:
                    pass
        if isinstance(error, OSError | ValueError):
            cause = str(error) or "it did not answer in time"
            raise Unavailable(f"vicar cannot be reached: {cause}") from None


def _readable(connection: socket.socket) -> bool:
    if sys.platform == "win32":
        return bool(select.select([connection], [], [], 0)[0])
    poll = select.poll()  # Unlike select, it takes descriptors above 1023.
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))


if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")


async def _in_thread(work: Callable[[], T]) -> T:
    """Run in a thread of its own, since long polls would fill the loop's shared pool."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    thread = ThreadPoolExecutor(1, "vicar")
    try:
        return await asyncio.wrap_future(thread.submit(work))
    finally:
        thread.shutdown(wait=False)
