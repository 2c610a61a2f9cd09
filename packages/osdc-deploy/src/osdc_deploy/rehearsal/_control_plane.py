"""A real etcd, API server, controller manager and scheduler, on loopback."""

import re
import secrets
import socket
import ssl
import subprocess
import textwrap
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from osdc_config._internal import dump_yaml

from .._adapters.kube import Kube
from .._adapters.kubeconfig import kubeconfig
from .._core.errors import DeployError, KubeError
from .._core.times import polling
from ._addresses import Addresses, host_and_port
from ._authenticator import AUTHENTICATOR_HOST, OPERATOR
from ._protocol import AUDIT_LOG, CA_FILE

_START_SECONDS = 120
# Such as `E0102 15:04:05.000000  1234 run.go:72] `.
_LOG_PREFIX = re.compile(r"^[IWEF]\d{4} .*?\] ")
_WRITING_VERBS = ["create", "update", "patch", "delete", "deletecollection"]


def free_ports(count: int) -> list[int]:
    return [_reserved_port() for _ in range(count)]


def _reserved_port() -> int:
    """Find a free port, and leave it in TIME_WAIT. For a minute, only a server that names it can get it."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return int(server.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Daemons:
    """Background programs that end, last first, with the ExitStack."""

    def __init__(self, programs: Mapping[str, str], folder: Path, cleanup: ExitStack) -> None:
        self._programs = programs
        self._folder = folder
        self._cleanup = cleanup
        self._started: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, program: str, *arguments: str, **flags: object) -> None:
        options = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        with (self._folder / f"{program}.log").open("wb") as log:
            command = [self._programs[program], *arguments, *options]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._started[program] = process
        # Nothing that they hold is worth a graceful stop.
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)

    def kill(self, program: str) -> None:
        process = self._started.pop(program)
        process.kill()
        process.wait()

    def wait_until(self, is_ready: Callable[[], bool], what: str) -> None:
        for _ in polling(_START_SECONDS, every=0.1):
            if is_ready():
                return
            for program, process in self._started.items():
                if process.poll() is not None:
                    raise DeployError(f"{program} exited with {process.returncode}: {self._last_words(program)}")
        raise DeployError(f"{what} did not start within {_START_SECONDS} seconds")

    def _last_words(self, program: str) -> str:
        """The last line of a program's log, cut short. Kubernetes gives its reason for exiting there."""
        log = (self._folder / f"{program}.log").read_text(errors="replace").strip()
        last_line = _LOG_PREFIX.sub("", log.rpartition("\n")[2])
        readable = last_line.replace("\\n", " ").replace("\\", "")
        return textwrap.shorten(readable, 300) or "it printed nothing"


def _write_certificate(certificate_file: Path, key_file: Path, addresses: Sequence[str]) -> None:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=osdc-rehearsal")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=30))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address(each)) for each in addresses]), critical=False
        )
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate_file.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    )


class ControlPlane:
    """Everything that the API server would dial goes to `egress_socket` instead.

    With `real_nodes`, which is only for a sandbox, it listens on every address and dials kubelets and pods.
    """

    def __init__(self, folder: Path, ports: Sequence[int], addresses: Addresses, *, real_nodes: bool) -> None:
        self._folder, self._addresses, self._real_nodes, self._port = folder, addresses, real_nodes, ports[-1]
        self._etcd, self._peer, self.endpoint = (
            f"{scheme}://127.0.0.1:{port}" for scheme, port in zip(("http", "http", "https"), ports, strict=True)
        )
        self.ca_file, self._key_file = folder / CA_FILE, folder / "tls.key"
        self.egress_socket = folder / "egress.sock"
        self.audit_log = folder / AUDIT_LOG
        self.admin_token = secrets.token_urlsafe()
        _write_certificate(self.ca_file, self._key_file, ["127.0.0.1", addresses.hub, addresses.api_service])
        self.kube = Kube(self.endpoint, self.ca_file, lambda: self.admin_token)

    def start(self, daemons: Daemons) -> None:
        daemons.start(
            "etcd",
            data_dir=self._folder / "etcd",
            listen_client_urls=self._etcd,
            advertise_client_urls=self._etcd,
            listen_peer_urls=self._peer,
            initial_advertise_peer_urls=self._peer,
            initial_cluster=f"default={self._peer}",
            unsafe_no_fsync="true",
        )
        daemons.wait_until(lambda: is_listening(int(self._etcd.rpartition(":")[2])), "etcd")
        self._start_api_server(daemons)
        # The controller manager exits if the API server is not healthy within ten seconds of its own start.
        daemons.wait_until(self._is_ready, "the API server")
        daemons.wait_until(self._has("v1", "Namespace", "kube-system"), "the API server")
        server = {"server": self.endpoint, "certificate-authority": str(self.ca_file)}
        admin = self._write("admin.yaml", dump_yaml(kubeconfig("admin", server, {"token": self.admin_token})))
        common = {"kubeconfig": admin, "secure_port": 0, "leader_elect": "false"}
        daemons.start(
            "kube-controller-manager",
            **common,
            root_ca_file=self.ca_file,
            # No kubelet sends heartbeats, so that controller would evict every pod.
            controllers="*,-node-lifecycle-controller",
            feature_gates="WatchListClient=false",
            kube_api_qps=200,
            kube_api_burst=400,
            flex_volume_plugin_dir=self._folder / "flex",
        )
        daemons.start("kube-scheduler", **common)
        daemons.wait_until(self._has("v1", "ServiceAccount", "default", "default"), "the controller manager")

    def restart_api_server(self, daemons: Daemons) -> None:
        daemons.kill("kube-apiserver")
        self._start_api_server(daemons)
        daemons.wait_until(self._is_ready, "the API server")

    def kubeconfig_for_nodes(self) -> Path:
        """Write an administrator's kubeconfig with the address at which real nodes reach the API server."""
        endpoint = f"https://{host_and_port(self._addresses.hub, self._port)}"
        # Not the file's name, since a node covers some folders with its own.
        server = {"server": endpoint, "certificate-authority-data": b64encode(self.ca_file.read_bytes()).decode()}
        return self._write("nodes.yaml", dump_yaml(kubeconfig("admin", server, {"token": self.admin_token})))

    def _reachability(self) -> dict[str, str]:
        """The API server's options that depend on whether there are real nodes."""
        if not self._real_nodes:
            return {"bind_address": "127.0.0.1", "advertise_address": "127.0.0.1", "endpoint_reconciler_type": "none"}
        return {
            "bind_address": "::" if self._addresses.version == 6 else "0.0.0.0",
            "advertise_address": self._addresses.hub,
            "kubelet_preferred_address_types": "InternalIP",
            "feature_gates": "MutatingAdmissionPolicy=true",
            "runtime_config": "admissionregistration.k8s.io/v1beta1=true",
        }

    def _start_api_server(self, daemons: Daemons) -> None:
        diverted = ["controlplane"] if self._real_nodes else ["cluster", "controlplane"]
        nowhere = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(self.egress_socket)}}}
        egress = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": name, "connection": nowhere} for name in diverted],
        }
        writes = {"level": "Metadata", "users": [OPERATOR], "verbs": _WRITING_VERBS, "omitStages": ["RequestReceived"]}
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [writes]}
        authenticator = kubeconfig("eks", {"server": f"http://{AUTHENTICATOR_HOST}/"}, {})
        daemons.start(
            "kube-apiserver",
            etcd_servers=self._etcd,
            **self._reachability(),
            secure_port=self._port,
            service_cluster_ip_range=self._addresses.services,
            allow_privileged="true",
            tls_cert_file=self.ca_file,
            tls_private_key_file=self._key_file,
            token_auth_file=self._write("tokens.csv", f"{self.admin_token},admin,admin,system:masters\n"),
            authentication_token_webhook_config_file=self._write("authenticator.yaml", dump_yaml(authenticator)),
            authentication_token_webhook_version="v1",
            authorization_mode="Node,RBAC",
            enable_admission_plugins="NodeRestriction",
            service_account_issuer="https://rehearsal.invalid",
            service_account_key_file=self._key_file,
            service_account_signing_key_file=self._key_file,
            egress_selector_config_file=self._write("egress.yaml", dump_yaml(egress)),
            audit_policy_file=self._write("audit.yaml", dump_yaml(policy)),
            audit_log_path=self.audit_log,
            enable_priority_and_fairness="false",
            disable_admission_plugins="MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
        )

    def _write(self, name: str, text: str) -> Path:
        (self._folder / name).write_text(text, encoding="utf-8")
        return self._folder / name

    def _is_ready(self) -> bool:
        """Whether the API server passes its own checks, which include having made its built-in roles and classes."""
        trust = ssl.create_default_context(cafile=self.ca_file)
        with closing(HTTPSConnection(self.endpoint.removeprefix("https://"), timeout=10, context=trust)) as connection:
            try:
                connection.request("GET", "/readyz", headers={"Authorization": f"Bearer {self.admin_token}"})
                return connection.getresponse().status == HTTPStatus.OK
            except (OSError, HTTPException):
                return False

    def _has(self, *identity: str) -> Callable[[], bool]:
        def is_there() -> bool:
            try:
                return self.kube.get(*identity) is not None
            except KubeError:
                return False

        return is_there
