import os
import subprocess
from pathlib import Path

import pytest

import support
import vicar

PACKAGE = Path(__file__).parents[1]

# Nothing may try to leave the machine.
os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
# For the programs that tests start.
os.environ["PYTHONPATH"] = os.pathsep.join(str(PACKAGE / d) for d in ("src", "examples", "tests"))


@pytest.fixture(scope="session", autouse=True)
def binary(tmp_path_factory):
    """The vicar program, built once."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    if "VICAR_BINARY" not in os.environ:
        program = tmp_path_factory.mktemp("bin") / "vicar"
        build = ["go", "build", "-o", program, "./cmd/vicar"]
        subprocess.run(build, cwd=PACKAGE.parents[1], check=True)
        os.environ["VICAR_BINARY"] = str(program)
    return os.environ["VICAR_BINARY"]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def open_host(tmp_path):
    """Opens hosts on one store, at vicar.db, with the policy at vicar.yaml."""
    hosts = []

    def open_host(policy, **options):
        (tmp_path / "vicar.yaml").write_text(policy)
        hosts.append(vicar.open(tmp_path / "vicar.yaml", store=tmp_path / "vicar.db", **options))
        return hosts[-1]

    yield open_host
    for host in hosts:
        host.close()


@pytest.fixture
def host(open_host):
    support.done.clear()
    return open_host(support.POLICY)
