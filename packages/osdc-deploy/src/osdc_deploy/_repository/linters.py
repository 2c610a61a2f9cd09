"""The linters, the files that they read, and running them."""

import json
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from osdc_config import OsdcError, Workspace
from osdc_config._internal import ENVIRON, dump_yaml

from .._adapters.process import Command, Processes
from .._adapters.providers import quickest_config
from .._adapters.toolchain import Toolchain
from .._core.checks import Check, Checkup
from .._core.errors import DeployError, ToolError
from .._engine.rendering import render_all

_GENERATED = {"generated", "node_modules", "__pycache__", "dist"}
_HIDDEN_SOURCES = {".github", ".ci"}
_SHELL = re.compile(rb"#!\S*[/ ](env +)?(ba)?sh\b")


def _raise(error: OSError) -> None:
    raise error


def _holds_sources(folder: Path) -> bool:
    """Whether to look inside a folder: not if it is a cache, a virtual environment or another repository."""
    is_hidden = folder.name.startswith(".") and folder.name not in _HIDDEN_SOURCES
    is_foreign = (folder / ".git").exists() or (folder / "pyvenv.cfg").exists()
    return not (is_hidden or is_foreign or folder.name in _GENERATED)


def source_files(root: Path) -> Iterator[Path]:
    """Yield the files that people write, relative to `root` and in a fixed order."""
    for folder, children, names in os.walk(root, onerror=_raise):
        children[:] = sorted(child for child in children if _holds_sources(Path(folder, child)))
        for file in (Path(folder, name) for name in sorted(names)):
            if file.is_file():
                yield file.relative_to(root)


def is_shell(file: Path) -> bool:
    """Whether a file is a shell script, by its suffix or else its first line."""
    if file.suffix:
        return file.suffix in (".sh", ".bash")
    with file.open("rb") as stream:
        return bool(_SHELL.match(stream.readline(100)))


class _Rendered(NamedTuple):
    """A file of one component's objects. `is_own` tells that the component is the workspace's, not the platform's."""

    file: Path
    kubernetes_version: str
    is_own: bool


def _write_manifests(workspace: Workspace, folder: Path, environ: Mapping[str, str]) -> Iterator[_Rendered]:
    """Write each distinct object once for each Kubernetes version, in `<cluster>/<component>.yaml` under `folder`."""
    seen: set[tuple[str, str]] = set()
    for rendering in render_all(workspace, environ=environ):
        cluster = rendering.blueprint.cluster
        version = cluster.base.eks_version
        for component in rendering.components:
            # Clusters have most objects in common, and JSON is many times quicker to write than YAML.
            objects = {(version, json.dumps(item, default=dict)): item for item in component.objects}
            new = [item for key, item in objects.items() if key not in seen]
            seen.update(objects)
            if new:
                file, module = Path(cluster.id, f"{component.name}.yaml"), component.module
                (folder / cluster.id).mkdir(parents=True, exist_ok=True)
                (folder / file).write_text(dump_yaml(*new), encoding="utf-8")
                yield _Rendered(file, version, module.has_own_phase and module.folders[0].layer == workspace.layers[0])


_YAML_RULES = dump_yaml({"extends": "relaxed", "rules": {"line-length": "disable"}})
_YAML_CONFIGS = (".yamllint", ".yamllint.yaml", ".yamllint.yml")
_TRIVY_OFFLINE = ("--skip-check-update", "--skip-version-check", "--disable-telemetry")


class Linters:
    """The commands of each linter for one workspace. Whatever they write goes into `work`."""

    def __init__(self, workspace: Workspace, environ: Mapping[str, str], work: Path, *, fix: bool) -> None:
        self._workspace, self._root, self._environ = workspace, workspace.root, environ
        self._work, self._fix, self._tools = work, fix, Toolchain(environ)
        self._files = list(source_files(self._root))
        self._scripts = [f"./{file}" for file in self._files if is_shell(self._root / file)]
        self._terraform = sorted({file.parent for file in self._files if file.suffix == ".tf"})
        self._rendering = threading.Lock()
        self._rendered: list[_Rendered] | None = None

    def by_name(self) -> dict[str, Callable[[], Iterator[Command]]]:
        """Map each linter's name to its commands. Those that can fix come first, in the order of `lint-fix`."""
        fixers = {
            "ruff-check": self._ruff_check,
            "ruff-format": self._ruff_format,
            "tofu-fmt": self._tofu_fmt,
            "shfmt": self._shfmt,
        }
        others = {
            "tofu-validate": self._tofu_validate,
            "tflint": self._tflint,
            "shellcheck": self._shellcheck,
            "yamllint": self._yamllint,
            "actionlint": self._actionlint,
            "manifests": self._manifests,
            "trivy": self._trivy,
        }
        return fixers if self._fix else fixers | others

    def _with_suffix(self, *suffixes: str) -> list[str]:
        return [f"./{file}" for file in self._files if file.suffix in suffixes]

    def _ruff(self, *arguments: str) -> Iterator[Command]:
        if files := self._with_suffix(".py"):
            yield [sys.executable, "-m", "ruff", *arguments, "--no-cache", "--force-exclude", *files]

    def _ruff_check(self) -> Iterator[Command]:
        return self._ruff("check", "--fix" if self._fix else "--no-fix")

    def _ruff_format(self) -> Iterator[Command]:
        return self._ruff("format") if self._fix else self._ruff("format", "--diff")

    def _tofu_fmt(self) -> Iterator[Command]:
        if self._terraform:
            mode = [] if self._fix else ["-check", "-diff"]
            yield [self._tools.path("tofu"), "fmt", "-no-color", *mode, *(f"./{each}" for each in self._terraform)]

    def _tofu_validate(self) -> Iterator[Command]:
        # On a copy, because init writes beside the source.
        copy = self._copy_sources("validate")
        for folder in self._terraform:
            tofu: Command = [self._tools.path("tofu"), f"-chdir={copy / folder}"]
            init = [*tofu, "init", "-backend=false", "-input=false", "-no-color"]
            config = self._tools.tofu_config(self._work / "tofu" / folder / ".config", offline=True)
            config = quickest_config(config, copy / folder)
            yield ["echo", f"In {folder}:"]
            try:
                Processes(self._environ).output(init, env={"TF_CLI_CONFIG_FILE": str(config)})
            except ToolError:
                # It has a provider that we do not pin, which takes a download, or a mistake, which this will print.
                yield init
            yield [*tofu, "validate", "-no-color"]

    def _tflint(self) -> Iterator[Command]:
        for folder in self._terraform:
            yield [self._tools.path("tflint"), f"--chdir={folder}", "--format=compact", "--call-module-type=none"]

    def _shfmt(self) -> Iterator[Command]:
        if self._scripts:
            yield [self._tools.path("shfmt"), "-i", "2", "-ci", "-bn", "-w" if self._fix else "-d", *self._scripts]

    def _shellcheck(self) -> Iterator[Command]:
        if self._scripts:
            # SC1091: a module's script sources its helpers from a path that is known only at deploy time.
            yield [self._tools.path("shellcheck"), "--shell=bash", "--exclude=SC1091", "--format=gcc", *self._scripts]

    def _yamllint(self) -> Iterator[Command]:
        # A chart's templates are not YAML until Helm has filled them in.
        files = [name for name in self._with_suffix(".yaml", ".yml") if "/templates/" not in name]
        rules = [] if any((self._root / name).is_file() for name in _YAML_CONFIGS) else ["--config-data", _YAML_RULES]
        if files:
            yield [self._tools.path("yamllint"), "--format=parsable", "--no-warnings", *rules, *files]

    def _actionlint(self) -> Iterator[Command]:
        # Workflows are at the top of the repository, of which the workspace may be one folder.
        top = next((each for each in (self._root, *self._root.parents) if (each / ".git").exists()), self._root)
        if files := sorted(top.glob(".github/workflows/*.y*ml")):
            shellcheck = f"-shellcheck={self._tools.path('shellcheck')}"
            yield [self._tools.path("actionlint"), "-no-color", "-pyflakes=", shellcheck, *files]

    def _manifests(self) -> Iterator[Command]:
        by_version: dict[str, list[Path]] = {}
        for each in self._render():
            by_version.setdefault(each.kubernetes_version, []).append(self._work / "manifests" / each.file)
        for version, files in by_version.items():
            yield [sys.executable, "-m", f"{__package__}.manifest_schemas", version, *files]

    def _trivy(self) -> Iterator[Command]:
        copy = self._copy_sources("trivy")
        # Only its own components: what the platform's may do on a node is the platform's to answer for.
        rendered = [each.file for each in self._render() if each.is_own]
        for file in rendered:
            (copy / "rendered" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._work / "manifests" / file, copy / "rendered" / file)
        for manifest in (copy / file for file in self._files if file.suffix in (".yaml", ".yml")):
            manifest.unlink()
        if rendered or self._terraform:
            options = ["--quiet", "--severity=HIGH,CRITICAL", "--exit-code=1", f"--cache-dir={self._work / 'cache'}"]
            yield [self._tools.path("trivy"), "config", *_TRIVY_OFFLINE, *options, copy]

    def _copy_sources(self, name: str) -> Path:
        for file in self._files:
            (self._work / name / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._root / file, self._work / name / file)
        return self._work / name

    def _render(self) -> list[_Rendered]:
        """Write the manifests, once for all linters. Each linter has a thread."""
        with self._rendering:
            if self._rendered is None:
                self._rendered = list(_write_manifests(self._workspace, self._work / "manifests", self._environ))
            return self._rendered


_ANY_EXIT = range(-64, 256)


def lint(
    workspace: Workspace, *, fix: bool = False, only: Collection[str] = (), environ: Mapping[str, str] = ENVIRON
) -> Checkup:
    """Run the linters, or those in `only`, over the workspace's own files and its rendered manifests.

    With `fix`, only the formatters run, and they rewrite files. A linter that cannot run has failed.
    """
    processes = Processes(environ)
    with tempfile.TemporaryDirectory(prefix="osdc-lint-") as work:
        linters = Linters(workspace, environ, Path(work), fix=fix).by_name()
        if unknown := sorted(set(only) - linters.keys()):
            raise DeployError(f"there is no linter '{unknown[0]}'. The linters are: {', '.join(linters)}.")

        def run(name: str) -> Check:
            codes: list[int] = []
            lines: list[str] = []
            try:
                for command in linters[name]():
                    codes.append(processes.stream(command, lines.append, cwd=workspace.root, accept=_ANY_EXIT))
            except OsdcError as error:
                return Check(name, "failed", str(error))
            if any(codes):
                return Check(name, "failed", "\n".join(lines).replace(f"{work}/", ""))
            return Check(name, "passed") if codes else Check(name, "skipped", "no files")

        with ThreadPoolExecutor(1 if fix else os.cpu_count()) as threads:
            try:
                return Checkup(list(threads.map(run, [name for name in linters if not only or name in only])))
            finally:
                processes.cancel()
