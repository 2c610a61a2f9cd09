"""What the runner asks of the hooks, checked and typed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from . import command_line, refusals
from .errors import HookError

_T = TypeVar("_T")
_KINDS = {str: "text", list: "a list", dict: "an object", bool: "true or false"}


@dataclass(frozen=True)
class Registry:
    """The login with which an image is pulled."""

    username: str
    password: str = field(repr=False)
    server: str = ""


@dataclass(frozen=True)
class Mount:
    """A volume, with `text` as the workflow wrote it. An anonymous one has no source."""

    source: str | None
    target: str
    read_only: bool = False
    text: str | None = None


@dataclass(frozen=True)
class Container:
    """A job's container, a service or a `docker://` step. A step has either an image or a Dockerfile."""

    image: str = ""
    dockerfile: str | None = None
    entry_point: str | None = None
    arguments: tuple[str, ...] = field(default=(), repr=False)
    working_directory: str | None = None
    options: str = field(default="", repr=False)
    registry: Registry | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    ports: tuple[str, ...] = ()
    system_mounts: tuple[Mount, ...] = ()
    user_mounts: tuple[Mount, ...] = ()


@dataclass(frozen=True)
class PrepareJob:
    """Start a job's containers."""

    container: Container
    services: tuple[Container, ...] = ()


@dataclass(frozen=True)
class ScriptStep:
    """Run a program in the job's container. The first of `prepend_path` comes first in its PATH."""

    command: tuple[str, ...]
    variables: Mapping[str, str] = field(repr=False)
    prepend_path: tuple[str, ...]
    working_directory: str


@dataclass(frozen=True)
class ContainerStep:
    """Run a container beside the job's files."""

    container: Container


@dataclass(frozen=True)
class CleanupJob:
    """Remove what was made for the job."""


@dataclass(frozen=True)
class Request:
    """One call of the hooks."""

    command: PrepareJob | ScriptStep | ContainerStep | CleanupJob
    response_file: str


class _Fields:
    """A JSON object whose errors name the field, and never show its value, which may be a secret."""

    def __init__(self, values: object, path: str) -> None:
        self._values: dict[str, Any] = _checked(values, dict, path)
        self._path = path

    def required(self, name: str, kind: type[_T]) -> _T:
        value = self.optional(name, kind)
        if value is None or value == "":
            raise _malformed(f"{self._path}.{name} is missing")
        return value

    def optional(self, name: str, kind: type[_T]) -> _T | None:
        value = self._values.get(name)
        return None if value is None else _checked(value, kind, f"{self._path}.{name}")

    def child(self, name: str) -> "_Fields | None":
        value = self._values.get(name)
        return None if value is None else _Fields(value, f"{self._path}.{name}")

    def children(self, name: str) -> "list[_Fields]":
        items = self.optional(name, list) or []
        return [_Fields(item, f"{self._path}.{name}[{index}]") for index, item in enumerate(items)]

    def texts(self, name: str) -> tuple[str, ...]:
        items = self.optional(name, list) or []
        return tuple(_checked(item, str, f"{self._path}.{name}[{index}]") for index, item in enumerate(items))

    def variables(self) -> dict[str, str]:
        path = f"{self._path}.environmentVariables"
        variables = {}
        for name, value in (self.optional("environmentVariables", dict) or {}).items():
            if not _checked(name, str, f"a name in {path}") or "=" in name:
                raise _malformed(f"a name in {path} is empty or has an equals sign")
            variables[name] = "" if value is None else _checked(value, str, f"{path}.{name}")
        return variables


def parse(text: bytes) -> Request:
    """Read the JSON that the runner writes to a hook's input. Anything else is a `HookError`."""
    try:
        request = _Fields(json.loads(text), "request")
    except (ValueError, RecursionError):
        raise _malformed("it is not JSON") from None
    name = request.required("command", str)
    response_file = request.required("responseFile", str)
    args = request.child("args") or _Fields({}, "request.args")
    if name == "prepare_job":
        if (container := args.child("container")) is None:
            raise HookError(str(refusals.NO_CONTAINER))
        services = tuple(_container(service) for service in args.children("services"))
        return Request(PrepareJob(_container(container), services), response_file)
    if name == "run_script_step":
        return Request(_script_step(args), response_file)
    if name == "run_container_step":
        return Request(ContainerStep(_container(args)), response_file)
    if name == "cleanup_job":
        return Request(CleanupJob(), response_file)
    raise _malformed(f"there is no command {name[:100]!r}")


def _script_step(args: _Fields) -> ScriptStep:
    program = args.required("entryPoint", str)
    return ScriptStep(
        command=(program, *command_line.script_arguments(program, args.texts("entryPointArgs"))),
        variables=args.variables(),
        prepend_path=args.texts("prependPath"),
        working_directory=args.required("workingDirectory", str),
    )


def _container(fields: _Fields) -> Container:
    dockerfile = fields.optional("dockerfile", str) or None
    login = fields.child("registry")
    variables = fields.variables()
    return Container(
        image="" if dockerfile else fields.required("image", str),
        dockerfile=dockerfile,
        entry_point=fields.optional("entryPoint", str) or None,
        arguments=tuple(command_line.container_arguments(fields.texts("entryPointArgs"), variables)),
        working_directory=fields.optional("workingDirectory", str) or None,
        options=fields.optional("createOptions", str) or "",
        registry=_registry(login) if login else None,
        variables=variables,
        ports=fields.texts("portMappings"),
        system_mounts=tuple(_mount(mount) for mount in fields.children("systemMountVolumes")),
        user_mounts=tuple(_mount(mount) for mount in fields.children("userMountVolumes")),
    )


def _registry(fields: _Fields) -> Registry:
    return Registry(
        username=fields.required("username", str),
        password=fields.optional("password", str) or "",
        server=fields.optional("serverUrl", str) or "",
    )


def _mount(fields: _Fields) -> Mount:
    return Mount(
        source=fields.optional("sourceVolumePath", str) or None,
        target=fields.required("targetVolumePath", str),
        read_only=fields.optional("readOnly", bool) or False,
        text=fields.optional("userProvidedValue", str),
    )


def _checked(value: object, kind: type[_T], path: str) -> _T:
    if isinstance(value, str) and ("\0" in value or value != value.encode(errors="replace").decode()):
        raise _malformed(f"{path} has a character that no process can be given, such as NUL")
    if not isinstance(value, kind):
        raise _malformed(f"{path} is not {_KINDS[kind]}")
    return value


def _malformed(problem: str) -> HookError:
    return HookError(f"The hooks cannot use the runner's request: {problem}.")
