import asyncio
import http.client
import re
import ssl
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

import support
import vicar

read = vicar.guard(support.read)


@pytest.fixture
def address(binary, tmp_path, monkeypatch):
    (tmp_path / "vicar.yaml").write_text(support.POLICY)
    monkeypatch.setenv("VICAR_ADMIN_TOKEN", "an-admin-token-that-is-only-for-tests")
    command = [binary, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(m[1] for line in server.stderr if (m := re.search(r"http://(\S+)", line)))
        finally:
            server.terminate()


@pytest.fixture
def proxied(address, tmp_path, monkeypatch):
    """The URL of a proxy in front of vicar, with TLS, a path of its own and chunked answers."""

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            with closing(http.client.HTTPConnection(address)) as upstream:
                token = {"Authorization": self.headers["Authorization"]}
                upstream.request(self.command, self.path.removeprefix("/vicar"), body, token)
                answer = upstream.getresponse()
                text = b"<html>" if self.path.startswith("/other") else answer.read()
            self.send_response(200 if self.path.startswith("/other") else answer.status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            for chunk in text[:3], text[3:], b"":
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

        do_GET = do_POST = relay

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield f"https://127.0.0.1:{proxy.server_port}/vicar/"
        proxy.shutdown()


@pytest.mark.anyio
@pytest.mark.parametrize("way", ["direct", "proxied"])
async def test_a_server_decides_and_revokes(address, proxied, way):
    with vicar.connect(proxied if way == "proxied" else f"http://{address}") as host:
        with host.run("manager", "") as root:
            assert read("é" * 100) == f"text of /srv/docs/{'é' * 100}"
            assert await root.areply("long " * 200_000) == "long " * 200_000
        with pytest.raises(vicar.Refusal, match="WORKFLOW_CANCELLED"):
            async with host.run("manager", "") as root:
                await asyncio.sleep(0.05)
                await host.arevoke(root.id)
                await asyncio.Event().wait()


def test_anything_but_vicars_allow_is_an_error(address, proxied, monkeypatch):
    with pytest.raises(vicar.NoGrant, match="admin token"):
        vicar.connect(f"http://{address}", "wrong").start("manager", "")
    with pytest.raises(vicar.Unavailable, match="not vicar"):
        vicar.connect(proxied.replace("/vicar", "/other")).start("manager", "")
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(vicar.Unavailable, match="certificate"):
        vicar.connect(proxied).start("manager", "")
    with pytest.raises(vicar.Invalid, match="http://"):
        vicar.connect(address)
