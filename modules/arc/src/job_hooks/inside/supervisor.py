"""The first process of the job's container, and of a `docker://` step's. It runs the steps, and answers about them.

A cut may lose any answer, and the agent then asks again. So nothing here is done twice for being asked twice.
"""

import os
import signal
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .. import messages
from ..command_line import NODE
from ..errors import HookError
from ..folders import Folders
from ..messages import Fields
from . import files
from .step import Step
from .survey import Survey

# No answer takes longer, so that the agent can tell a dead connection, and pass on a cancellation.
_ANSWER_SECONDS = 1
# Their answers can be large, so only the latest are kept.
_HARMLESS_TO_REPEAT = ("sizes", "survey", "hash")
_REMEMBERED_ANSWERS = 16

_Answer = tuple[Fields, bytes]


class _Task(threading.Thread):
    """Work that is done once, and may take longer than a connection lasts."""

    def __init__(self, work: Callable[[], Fields]) -> None:
        super().__init__(daemon=True)
        self._work = work
        self.answer: Fields = {"pending": True}

    def run(self) -> None:
        try:
            self.answer = self._work()
        except Exception as error:
            self.answer = {"error": str(error)}
        # It holds the body of the question.
        del self._work


class _Supervisor:
    """A container's steps and tasks. Only `follow` and `dismiss` can be asked without `set_up`."""

    _job: Folders
    _survey: Survey

    def __init__(self) -> None:
        # Python adds to its own environment, and the steps are to have the image's.
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        # The launcher renames those that would reach Python's loader, such as LD_PRELOAD.
        self._variables = dict(entry.removeprefix("OSDC_HIDDEN_").split("=", 1) for entry in entries if "=" in entry)
        self._lock = threading.Lock()
        self._tasks: dict[str, _Task] = {}
        self._forgettable: list[str] = []
        self._steps: dict[str, Step] = {}
        self._running: dict[int, Step] = {}
        self._has_children = threading.Event()
        self.dismissed = threading.Event()

    def converse(self, relay: socket.socket) -> None:
        """Answer the questions that come through one relay's input, until that ends."""
        with relay, suppress(OSError, EOFError, HookError):
            pid, _, _ = struct.unpack("3i", relay.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            # The services share the pod's network, and so this socket. Their processes have no id here.
            descriptors = socket.recv_fds(relay, 1, 2)[1] if pid else []
            if len(descriptors) != 2:
                return
            with os.fdopen(descriptors[0], "rb") as questions, os.fdopen(descriptors[1], "wb") as answers:
                while True:
                    question, body = messages.read(questions.read)
                    answers.write(messages.encode(*self._answer(question, body)))
                    answers.flush()
                    if question["ask"] == "dismiss":
                        self.dismissed.set()

    def reap(self) -> None:
        """Collect each process that exits. As the container's first process, we inherit the orphans too."""
        while self._has_children.wait():
            self._has_children.clear()
            with suppress(ChildProcessError):
                while True:
                    pid, status = os.wait()
                    with self._lock:
                        step = self._running.pop(pid, None)
                    if step:
                        step.exited(status)

    def _answer(self, question: Fields, body: bytes) -> _Answer:
        try:
            if question["ask"] == "follow":
                return self._follow(question)
            if question["ask"] == "read":
                return files.read(self._job, question["path"], question["offset"])
            return self._once(question, body), b""
        except Exception as error:
            return {"error": str(error)}, b""

    def _once(self, question: Fields, body: bytes) -> Fields:
        with self._lock:
            task = self._tasks.get(question["id"])
            if task is None:
                task = self._tasks[question["id"]] = _Task(lambda: self._work(question, body))
                task.start()
                if question["ask"] in _HARMLESS_TO_REPEAT:
                    self._forgettable.append(question["id"])
                if len(self._forgettable) > _REMEMBERED_ANSWERS:
                    del self._tasks[self._forgettable.pop(0)]
        task.join(_ANSWER_SECONDS)
        return task.answer

    def _work(self, question: Fields, body: bytes) -> Fields:
        match question["ask"]:
            case "set_up":
                self._job = Folders(question["work"], question["workspace"])
                self._survey = Survey(self._job)
                self._variables |= question["variables"]
                files.lay_out(self._job)
                return {"alpine": files.is_alpine(self._job)}
            case "put":
                files.put(self._job, question["entries"], body)
            case "sizes":
                return {"sizes": [files.size(self._job, path) for path in question["paths"]]}
            case "survey":
                return {"files": self._survey.files()}
            case "hash":
                from .hashing import hash_files

                workspace = self._job.absolute(self._job.workspace)
                return {"digest": hash_files(workspace, question["patterns"], question["follow_links"])}
        return {}

    def _follow(self, question: Fields) -> _Answer:
        with self._lock:
            step = self._steps.get(question["step"])
            if step is None:
                if question["cancelled"]:
                    return {"chunks": [], "exit": 130}, b""
                step = self._steps[question["step"]] = self._start(**question["start"])
        if question["cancelled"]:
            step.cancel()
        return step.follow(question["received"], _ANSWER_SECONDS)

    def _start(
        self, command: list[str], variables: dict[str, str], prepend_path: list[str], folder: str, lease_seconds: float
    ) -> Step:
        variables = self._variables | variables
        if prepend_path:
            variables["PATH"] = ":".join(filter(None, [*prepend_path, self._variables.get("PATH")]))
        # A module's script for each JavaScript action. In NODE_OPTIONS it would reach the job's own programs too.
        preload = variables.get("OSDC_ACTION_PRELOAD", "")
        if NODE.search(command[0]) and os.access(preload, os.R_OK):
            command = [command[0], "--require", preload, *command[1:]]
        step = Step(lease_seconds)
        step.start(command, variables, folder)
        if step.process:
            self._running[step.process.pid] = step
            self._has_children.set()
        return step


def supervise(name: str) -> None:
    """Serve the relays that connect to the abstract socket of this name, until the agent dismisses us."""
    # A container's first process gets no signal that it does not handle, so no step can end us by `pkill`.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    supervisor = _Supervisor()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"\0{name}")
    listener.listen()

    def accept() -> None:
        while True:
            threading.Thread(target=supervisor.converse, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    threading.Thread(target=supervisor.reap, daemon=True).start()
    supervisor.dismissed.wait()
