"""Puts the vicar program in the wheel, and its Go source in the sdist."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROGRAM = "./cmd/vicar"


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        in_sdist = Path(self.root, "go")
        self._module = in_sdist if in_sdist.is_dir() else Path(self.root).parents[1]
        included = build_data["force_include"]
        included[str(self._module / "LICENSE")] = (
            "go/LICENSE" if self.target_name == "sdist" else "vicar/LICENSE"
        )
        if self.target_name == "sdist":
            for file in self._sources():
                included[str(file)] = f"go/{file.relative_to(self._module).as_posix()}"
            return
        name = "vicar.exe" if sys.platform == "win32" else "vicar"
        if version == "editable":
            self._compile(Path(self.root, "src", "vicar", "bin", name))
            included.clear()
            return
        included[self._compile(Path(self._scratch.name, name))] = f"vicar/bin/{name}"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _compile(self, program: Path) -> str:
        self._go("build", "-trimpath", "-ldflags=-s -w", "-o", str(program), PROGRAM)
        return str(program)

    def _sources(self) -> list[Path]:
        """List what the program is built from, on any system."""
        template = (
            "{{if and .Module .Module.Main}}{{$dir := .Dir}}"
            "{{range .GoFiles}}{{$dir}}/{{.}}\n{{end}}"
            "{{range .IgnoredGoFiles}}{{$dir}}/{{.}}\n{{end}}"
            "{{range .EmbedFiles}}{{$dir}}/{{.}}\n{{end}}{{end}}"
        )
        files = self._go("list", "-deps", "-f", template, PROGRAM).splitlines()
        return [*map(Path, filter(None, files)), self._module / "go.mod", self._module / "go.sum"]

    def _go(self, *arguments: str) -> str:
        go = shutil.which("go")
        if go is None:
            raise RuntimeError("building vicar needs Go on the PATH; a built wheel does not")
        environment = os.environ | {"CGO_ENABLED": "0"}
        return subprocess.check_output(
            [go, *arguments], cwd=self._module, env=environment, text=True
        )
