"""A stand-in for GitHub's runner agent, which calls the real container hooks with scratch folders at both ends."""

import json
import shutil
import socket
import struct
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from support.stand_in_cluster import HOOKS, PYTHON_VARIABLES, SOURCE, StandInCluster

NODE = shutil.which("node")
_COMMAND_FILES = {
    "GITHUB_OUTPUT": "set_output",
    "GITHUB_ENV": "set_env",
    "GITHUB_PATH": "add_path",
    "GITHUB_STATE": "save_state",
    "GITHUB_STEP_SUMMARY": "step_summary",
    "GITHUB_ARTIFACTS": "artifacts",
    "GITHUB_ARTIFACTS_LIST": "artifacts_list",
}
_TEMPLATE = {"spec": {"containers": [{"name": "$job", "resources": {"limits": {"cpu": "2", "memory": "4Gi"}}}]}}


def eventually(condition):
    deadline = time.monotonic() + 20
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@dataclass
class Result:
    code: int
    out: str
    err: str
    # What the runner would read from each command file.
    files: dict


class Hook:
    """A call that is under way."""

    def __init__(self, process, output, files):
        self.process = process
        self._output = output
        self._files = files

    def wait_for(self, text):
        eventually(lambda: text in self._output[0].read_text())

    def result(self):
        code = self.process.wait(60)
        out, err = (path.read_bytes().decode(errors="surrogateescape") for path in self._output)
        return Result(code, out, err, {name: path.read_text() for name, path in self._files.items() if path.exists()})


class StandInAgent:
    """One job. `work` and `workspace` are the agent's folders, and `pod_work` and `pod_workspace` the job's."""

    def __init__(self, image_variables=(), **environ):
        # A socket's path must be short.
        self.root = Path(tempfile.mkdtemp(prefix="hooks-")).resolve()
        self.work, self.pod_work = self.root / "agent/_work", self.root / "pod/__w"
        self.workspace, self.pod_workspace = self.work / "repo/repo", self.pod_work / "repo/repo"
        self.github = self.root / "pod/github"
        for folder in (self.workspace, self.work / "_temp/_runner_file_commands", self.work / "_temp/_github_workflow"):
            folder.mkdir(parents=True)
        self.event = "{}"
        self.cluster = StandInCluster(self.root / "account", image_variables)
        (self.root / "template.json").write_text(json.dumps(_TEMPLATE))
        self.environ = {
            **PYTHON_VARIABLES,
            **self.cluster.environ,
            "TMPDIR": str(self.root),
            "RUNNER_TEMP": str(self.work / "_temp"),
            "ACTIONS_RUNNER_CONTAINER_HOOKS": str(SOURCE / "job_hooks/hook.js"),
            "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE": str(self.root / "template.json"),
            "ACTIONS_RUNNER_POD_NAME": f"agent-{uuid.uuid4().hex}",
            "OSDC_AGENT_UID": "dummy-uid",
            "OSDC_NODE_FOLDER": "/unused",
            "OSDC_HOOKS_COMMAND": json.dumps(HOOKS),
            **environ,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cluster.is_down = False
        if server := self.server():
            self.call("cleanup_job")
            eventually(lambda: is_gone(server.pid))
        self.cluster.close()
        shutil.rmtree(self.root)

    def server(self):
        """The hooks' process on the agent, if there is one."""
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.root / "osdc-hooks.sock"))
            return psutil.Process(
                struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
            )

    def prepare(self, **variables):
        """Start the job's container, and return the hooks' response."""
        result = self.call("prepare_job", container=self.container(**variables), services=[])
        assert result.code == 0, result.out + result.err
        return json.loads((self.root / "response.json").read_text())

    def container(self, **variables):
        return {
            "image": "registry.invalid/job:1",
            "workingDirectory": str(self.pod_workspace),
            "environmentVariables": {"HOME": f"{self.github}/home", **variables},
            "systemMountVolumes": [{"sourceVolumePath": str(self.work), "targetVolumePath": str(self.pod_work)}],
        }

    def run(self, script, **options):
        return self.start(script, **options).result()

    def start(self, script, variables=(), **args):
        name = f"_temp/{uuid.uuid4()}.sh"
        (self.work / name).write_text(script)
        files, variables = self._step_variables(f"{self.pod_work}/_temp/_runner_file_commands", variables)
        defaults = {
            "entryPoint": "bash",
            "entryPointArgs": ["-e", f"{self.pod_work}/{name}"],
            "environmentVariables": variables,
            "workingDirectory": str(self.pod_workspace),
        }
        return self.send(self._request("run_script_step", defaults | args), files=files)

    def start_container(self, line, variables=(), **args):
        """Start a `docker://` step whose `args` are this line."""
        files, variables = self._step_variables(f"{self.github}/file_commands", {"INPUT_ARGS": line, **dict(variables)})
        defaults = {
            "image": "registry.invalid/tool:1",
            "entryPoint": "bash",
            "entryPointArgs": [piece.strip() for piece in line.split(" ") if piece.strip()],
            "environmentVariables": variables,
            "workingDirectory": f"{self.github}/workspace",
        }
        return self.send(self._request("run_container_step", defaults | args), files=files)

    def call(self, command, **args):
        return self.send(self._request(command, args)).result()

    def hash_files(self, *patterns, **variables):
        return self.send("", "hash_files.js", {"patterns": "\n".join(patterns), **variables}).result()

    def send(self, text, program="hook.js", variables=(), files=()):
        name = uuid.uuid4().hex
        request, *output = (self.root / f"{name}.{kind}" for kind in ("in", "out", "err"))
        request.write_text(text)
        with request.open() as stdin, output[0].open("w") as stdout, output[1].open("w") as stderr:
            command, environ = [NODE, SOURCE / "job_hooks" / program], self.environ | dict(variables)
            process = subprocess.Popen(
                command, env=environ, cwd=self.workspace, stdin=stdin, stdout=stdout, stderr=stderr
            )
        return Hook(process, output, dict(files))

    def _request(self, command, args):
        return json.dumps({"command": command, "responseFile": str(self.root / "response.json"), "args": args})

    def _step_variables(self, folder, others):
        suffix = uuid.uuid4()
        files = {
            name: self.work / f"_temp/_runner_file_commands/{kind}_{suffix}" for name, kind in _COMMAND_FILES.items()
        }
        for file in files.values():
            file.touch()
        (self.work / "_temp/_github_workflow/event.json").write_text(self.event)
        variables = {name: f"{folder}/{file.name}" for name, file in files.items()}
        variables |= {
            "GITHUB_EVENT_PATH": f"{self.github}/workflow/event.json",
            "RUNNER_TEMP": f"{self.pod_work}/_temp",
        }
        return files, variables | dict(others)
