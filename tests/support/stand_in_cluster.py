"""A stand-in for an API server and its kubelet, on loopback, for the container hooks.

A container is a plain process of this machine. The job's and a step's run the real supervisor, and an exec the real
relay or the node's real reader. Two folders stand in for containerd's images and the kubelet's logs, and links for the
mounts of a `docker://` step, which only a real node can make.
"""

import base64
import copy
import hashlib
import json
import os
import re
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psutil
import trustme

from job_hooks import messages
from job_hooks.folders import Folders
from support import REPOSITORY

SOURCE = REPOSITORY / "modules/arc/src"
HOOKS = [sys.executable, "-m", "job_hooks"]
# What every process of the hooks needs in order to find its code, and to be measured.
PYTHON_VARIABLES = {"PYTHONPATH": str(SOURCE)} | {
    name: value for name, value in os.environ.items() if name.startswith("COVERAGE_")
}


class StandInCluster:
    """One namespace. A test changes the public attributes to make it misbehave."""

    def __init__(self, folder, image_variables=()):
        self.image_variables = {"PATH": "/usr/bin:/bin", **PYTHON_VARIABLES, **dict(image_variables)}
        self.objects = {}
        # Each request, as its method, its URL and its body.
        self.requests = []
        # Statuses with which to answer the next requests. 0 carries the request out and then hangs up.
        self.failures = []
        self.is_down = False
        # A function of a question to the supervisor, whose bytes, unless None, replace the answer.
        self.forge = lambda question: None
        self.image_is_pulled = threading.Event()
        self.image_is_pulled.set()
        # Each image's `config`, by its name.
        self.images = {}
        self.readers = [{"metadata": {"name": "job-hooks-a"}, "status": {"phase": "Running"}}]
        self.content, self.logs = folder / "content", folder / "logs"
        self._variables = {"reader": {"OSDC_CONTENT_STORE": str(self.content), "OSDC_POD_LOGS": str(self.logs)}}
        self._variables["reader"] |= PYTHON_VARIABLES
        self._variables["mounter"] = {}
        self._pod_work = folder.parent / "pod/__w"
        self.processes = {}
        self._digests = {}
        self._connections = set()
        self._changed = threading.Condition()

        authority = trustme.CA()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(self._tls)
        folder.mkdir()
        authority.cert_pem.write_to_path(folder / "ca.crt")
        (folder / "namespace").write_text("arc-runners")
        self.token = folder / "token"
        self.token.write_text("dummy-token")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.cluster = self
        self._server.handle_error = lambda *_: None
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.environ = {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self._server.server_port),
            "OSDC_HOOKS_ACCOUNT": str(folder),
        }

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        with suppress(KeyError, subprocess.TimeoutExpired):
            self.processes["job"].wait(2)
        self.cut()
        for name in self.processes:
            self.kill(name)

    def cut(self):
        """End every open connection."""
        for connection in list(self._connections):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def kill(self, container):
        """End a container with all its processes."""
        process = self.processes[container]
        if process.poll() is None:
            for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()

    def create(self, kind, body):
        body["metadata"]["uid"] = f"uid-of-{body['metadata']['name']}"
        self.objects[f"{kind}/{body['metadata']['name']}"] = body
        with self._changed:
            self._changed.notify_all()
        if kind == "pods":
            body["spec"]["nodeName"] = "stand-in"
            body["status"] = {}
            for container in body["spec"]["containers"]:
                self._run(body, "containerStatuses", container)

    def add_ephemeral_container(self, pod, container):
        pod["spec"].setdefault("ephemeralContainers", []).append(container)
        self._run(pod, "ephemeralContainerStatuses", container)

    def store(self, blob):
        """Keep an image's part as containerd does, and return its digest."""
        content = json.dumps(blob).encode()
        digest = hashlib.sha256(content).hexdigest()
        (self.content / "blobs/sha256").mkdir(parents=True, exist_ok=True)
        (self.content / "blobs/sha256" / digest).write_bytes(content)
        return f"sha256:{digest}"

    def link_folders(self, workspace):
        job = Folders(str(self._pod_work), workspace)
        for alias, path in job.of_container_steps.items():
            with suppress(FileExistsError):
                Path(alias).symlink_to(job.absolute(path))

    def _run(self, pod, statuses, container):
        """A container that needs its pod's Secret starts once that is there."""
        config = self.store({"rootfs": {}, "config": self.images.get(container["image"])})
        self._digests[container["name"]] = self.store({"config": {"digest": config}})
        self._report(pod, statuses, container, {"waiting": {"reason": "ContainerCreating"}})
        if self.image_is_pulled.is_set() and not container.get("env"):
            self._start(pod, statuses, container)
        else:
            threading.Thread(target=self._start, args=(pod, statuses, container), daemon=True).start()

    def _start(self, pod, statuses, container):
        self.image_is_pulled.wait()
        name, metadata = container["name"], pod["metadata"]
        variables = self._variables[name] = dict(self.image_variables)
        for entry in container.get("env", ()):
            if "value" in entry:
                variables[entry["name"]] = entry["value"]
                continue
            key = entry["valueFrom"]["secretKeyRef"]
            with self._changed:
                self._changed.wait_for(lambda secret=f"secrets/{key['name']}": secret in self.objects)
            value = self.objects[f"secrets/{key['name']}"]["data"][key["key"]]
            variables[entry["name"]] = base64.b64decode(value).decode()
        words = [re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], word) for word in container["command"]]
        log = self.logs / f"arc-runners_{metadata['name']}_{metadata['uid']}/{name}/0.log"
        log.parent.mkdir(parents=True)
        log.touch()
        process = self.processes[name] = subprocess.Popen(
            on_this_machine(words), env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self._report(pod, statuses, container, {"running": {}})

        def keep_log():
            with process.stdout, log.open("ab", buffering=0) as file:
                for line in process.stdout:
                    file.write(b"2026-01-01T00:00:00Z stdout F " + line)
            code = process.wait()
            end = {"exitCode": code if code >= 0 else 128 - code, "reason": "Error" if code else "Completed"}
            self._report(pod, statuses, container, {"terminated": end})

        threading.Thread(target=keep_log, daemon=True).start()

    def _report(self, pod, statuses, container, state):
        name, image = container["name"], container["image"]
        with self._changed:
            others = [each for each in pod["status"].get(statuses, []) if each["name"] != name]
            status = {"name": name, "state": state, "image": image, "imageID": f"{image}@{self._digests[name]}"}
            status["containerID"] = f"stand-in://{name}"
            pod["status"][statuses] = [*others, status]
            self._changed.notify_all()


def on_this_machine(command):
    """The command, with this machine's Python in place of a node's."""
    return HOOKS + command[3:] if command[1:] and command[1].endswith("/python.sh") else command


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.cluster = self.server.cluster
        if self.cluster.is_down:
            raise ConnectionError
        self.request = self.cluster._tls.wrap_socket(self.request, server_side=True)
        self.cluster._connections.add(self.request)
        super().setup()

    def finish(self):
        self.cluster._connections.discard(self.request)
        self.request.close()

    def log_message(self, *_):
        pass

    def answer(self):
        self.close_connection = True
        url = urlsplit(self.path)
        self.query = parse_qs(url.query)
        namespace, kind, name, part = [*url.path.removeprefix("/api/v1/namespaces/").split("/"), None, None][:4]
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.cluster.requests.append((self.command, self.path, text))
        self.failure = self.cluster.failures.pop(0) if self.cluster.failures else None
        found = self.cluster.objects.get(f"{kind}/{name}")
        if self.headers["Authorization"] != f"Bearer {self.cluster.token.read_text()}":
            self.reply(401, {"message": "Unauthorized"})
        elif self.failure:
            self.reply(self.failure, {"message": "as the test has asked"})
        elif self.command == "POST":
            body = json.loads(text)
            if f"{kind}/{body['metadata']['name']}" in self.cluster.objects:
                self.reply(409, {"message": "already exists"})
            else:
                self.cluster.create(kind, body)
                self.reply(201, body)
        elif "watch" in self.query:
            self.watch(f"{kind}/{self.query['fieldSelector'][0].removeprefix('metadata.name=')}")
        elif name is None:
            self.reply(200, {"items": self.cluster.readers if namespace == "arc-nodes" else []})
        elif found is None and namespace != "arc-nodes":
            self.reply(404, {"message": f"{kind} {name} not found"})
        elif part == "exec":
            self.exec()
        else:
            if self.command == "DELETE":
                del self.cluster.objects[f"{kind}/{name}"]
            if self.command == "PATCH":
                self.cluster.add_ephemeral_container(found, *json.loads(text)["spec"]["ephemeralContainers"])
            self.reply(200, found)

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def reply(self, status, body):
        if self.failure != 0:
            content = json.dumps(body).encode()
            self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%b" % (status, len(content), content))

    def stream(self, pieces):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for piece in pieces:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def watch(self, key):
        def events():
            deadline, last = time.monotonic() + int(self.query["timeoutSeconds"][0]), None
            while time.monotonic() < deadline:
                with self.cluster._changed:
                    if self.cluster.objects.get(key) == last:
                        self.cluster._changed.wait(0.05)
                    current = copy.deepcopy(self.cluster.objects.get(key))
                if current != last:
                    event = {"type": "MODIFIED" if current else "DELETED", "object": current or last}
                    yield json.dumps(event).encode() + b"\n"
                last = current

        self.stream(events())

    def exec(self):
        name = self.query["container"][0]
        container = self.cluster.processes.get(name)
        if name not in ("reader", "mounter") and (container is None or container.poll() is not None):
            self.reply(400, {"message": "container not found"})
            return
        command = on_this_machine(self.query["command"])
        if name == "mounter":
            self.cluster.link_folders(command[-1])
            command = ["/bin/true"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
        self.send_frame(0x89, b"ping")
        with subprocess.Popen(command, env=self.cluster._variables[name], **pipes) as program:
            with suppress(EOFError, BrokenPipeError):
                while "relay" in command:
                    self.pass_question(program)
            for channel, printed in zip((b"\1", b"\2"), program.communicate(), strict=True):
                for start in range(0, len(printed), 2**15):
                    self.send_frame(0x82, channel + printed[start : start + 2**15])
        failure = {"status": "Failure", "details": {"causes": [{"reason": "ExitCode", "message": program.returncode}]}}
        self.send_frame(0x82, b"\3" + json.dumps(failure if program.returncode else {"status": "Success"}).encode())
        if "stdin" not in self.query:
            # Closing with the answer to the ping unread would reset the connection.
            self.rfile.read()
        self.send_frame(0x88, b"")

    def pass_question(self, program):
        opcode, size = struct.unpack("BB", self.rfile.read(2))
        size &= 0x7F
        if size >= 126:
            size = int.from_bytes(self.rfile.read(2 if size == 126 else 8))
        assert self.rfile.read(4) == bytes(4), "this stand-in cannot unmask"
        payload = self.rfile.read(size)
        if opcode != 0x82 or len(payload) < size:
            return
        program.stdin.write(payload[1:])
        program.stdin.flush()
        answer = messages.encode(*messages.read(program.stdout.read))
        question = json.loads(payload[9 : 9 + int.from_bytes(payload[1:5])])
        answer = self.cluster.forge(question) or answer
        # One message in two frames.
        self.send_frame(0x02, b"\1" + answer[:5])
        self.send_frame(0x80, answer[5:])

    def send_frame(self, first, payload):
        size = bytes([len(payload)]) if len(payload) < 126 else b"\x7f" + len(payload).to_bytes(8)
        self.wfile.write(bytes([first]) + size + payload)
