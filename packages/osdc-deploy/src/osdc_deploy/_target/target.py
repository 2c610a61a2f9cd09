"""The Target: one cluster, and the clients and tools that reach it."""

import base64
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from osdc_config import Workspace
from osdc_config._internal import BASE_SLOT, ENVIRON, checking_arguments, dump_yaml
from osdc_generators import TerraformRoot
from osdc_generators._internal import bypassing_proxies, open_tunnel

from .._adapters.aws import Aws
from .._adapters.charts import Charts
from .._adapters.helm import Helm
from .._adapters.kube import Kube
from .._adapters.kubeconfig import eks_kubeconfig, eks_server, kubeconfig, merge_into, users_kubeconfig
from .._adapters.process import Processes
from .._adapters.registry import Registry
from .._adapters.tofu import Tofu
from .._adapters.token_file import TokenFile
from .._adapters.toolchain import Toolchain
from .._core.errors import DeployError, KubeError, TimedOut
from .._core.events import Event, EventKind, Subscriber
from .._core.secrets import Secrets
from .._core.times import polling
from .audit import Audit
from .node_lock import NodeLock
from .runner_image import RunnerImageLock
from .state import StateCondition, managed_blocks, read_condition, read_state
from .switches import Switches
from .work_folder import WorkFolder, remove_dead_folders

# Each of these would send Helm somewhere other than the run's own kubeconfig does.
_HELM_REDIRECTS = ("HELM_KUBE", "HELM_DRIVER", "HELM_NAMESPACE")


class Target:
    """One cluster, the environment that reaches it, and a private work folder. Use it in a `with` block.

    Nothing is contacted until it is needed, and the user's kube context is neither read nor changed. Credentials and
    switches come from `environ` alone. `script_stdout` is a file descriptor for the output of module scripts; by
    default they inherit ours.
    """

    @checking_arguments
    def __init__(
        self,
        workspace: Workspace,
        cluster_id: str,
        *,
        environ: Mapping[str, str] = ENVIRON,
        on_event: Subscriber | None = None,
        script_stdout: int | None = None,
    ) -> None:
        self.workspace = workspace
        self.cluster = workspace.cluster(cluster_id)
        self.script_stdout = script_stdout
        self.environ = {name: value for name, value in environ.items() if not name.startswith(_HELM_REDIRECTS)}
        # Corporate proxies break the EKS endpoint. Its own host is added once it is known.
        self.environ |= bypassing_proxies(environ, ".eks.amazonaws.com")
        self.switches = Switches.read(self.environ)
        self.secrets = Secrets()
        self.audit = Audit(self, self.secrets)
        self.aws = Aws(self.environ)
        self.processes = Processes(self.environ)
        self.tools = Toolchain(self.environ, lambda message: self.emit("progress", message))
        self.charts = Charts(self.environ, self.tools, self.processes)
        read_only = self.switches.read_only_runner_image
        self.runner_image = RunnerImageLock(self, self._digest_of, read_only=read_only)
        self.node_lock = NodeLock(self, lambda: self.runner_image.key, self._digest_of, read_only=read_only)
        self._on_event = on_event
        self._folder = WorkFolder()
        self.work = self._folder.path
        self.processes.inherited.append(self._folder.lock.fileno())
        self._lock = threading.RLock()
        self._event_lock = threading.Lock()
        self._described: Mapping[str, Any] | None = None
        self._is_taken_as_absent = False
        self._kube: Kube | None = None
        self._token: TokenFile | None = None
        self._tofu_config: Path | None = None
        self._roots: dict[tuple[str, Path], Tofu] = {}
        self._conditions: dict[str, StateCondition] = {}
        self._outputs: dict[str, Mapping[str, Any] | None] = {}

    def __enter__(self) -> Self:
        remove_dead_folders(partial(self.emit, "warning"))
        return self

    def __exit__(self, *_: object) -> None:
        """Close the clients and remove the work folder, whose saved plans hold secrets."""
        if self._kube:
            self._kube.close()
        if self._token:
            self._token.close()
        self.processes.inherited.clear()
        self._folder.remove()

    def emit(self, kind: EventKind, message: str = "", component: str = "") -> None:
        """Tell the subscriber of an event."""
        if self._on_event:
            with self._event_lock:
                self._on_event(Event(kind, message, component))

    def wait(self, deadline: float, problem: Callable[[], str | None], component: str = "") -> None:
        """Call `problem` until it returns None, also through outages of the API server.

        Raises TimedOut with the last problem at `deadline`, which is on the monotonic clock.
        """
        reported = None
        for waited in polling(deadline - time.monotonic(), every=0.2, slow_to=5, pause=self.processes.pause):
            try:
                reason = problem()
            except KubeError as error:
                if not error.is_transient:
                    raise
                reason = str(error)
            if not reason:
                return
            # A short wait is not worth a message.
            if waited > 1.5 and reason != reported:
                self.emit("progress", f"waiting: {reason}", component)
                reported = reason
        raise TimedOut(f"gave up waiting: {reason}")

    def exists(self) -> bool:
        """Tell whether EKS has the cluster."""
        with self._lock:
            if self._described is None and not self._is_taken_as_absent:
                region, name = self.cluster.region, self.cluster.cluster_name
                found = self.aws.find("eks", region, "describe_cluster", absent="ResourceNotFoundException", name=name)
                # A cluster that is still being created has no endpoint.
                self._described = found["cluster"] if found and found["cluster"].get("endpoint") else None
                if self._described:
                    self.environ |= bypassing_proxies(self.environ, urlsplit(self._described["endpoint"]).hostname)
            return self._described is not None

    @contextmanager
    def asking_once_whether_it_exists(self) -> Iterator[None]:
        """Keep the present answer of `exists` for a block that writes nothing.

        Otherwise a cluster that is absent is looked for each time, which in a plan is once for every object.
        """
        self._is_taken_as_absent = not self.exists()
        try:
            yield
        finally:
            self._is_taken_as_absent = False

    @property
    def description(self) -> Mapping[str, Any] | None:
        """The cluster as EKS describes it; None before it exists."""
        return self._description() if self.exists() else None

    @property
    def kube(self) -> Kube:
        """The client of the cluster's API server. Raises DeployError if the cluster does not exist."""
        with self._lock:
            if self._kube is None:
                described, ca_file = self._description(), self.work / "ca.crt"
                ca_file.write_bytes(base64.b64decode(described["certificateAuthority"]["data"]))
                self._kube = Kube(described["endpoint"], ca_file, self._new_token)
            return self._kube

    @property
    def kubeconfig(self) -> Path:
        """The run's private kubeconfig, which signs in until the `with` block ends."""
        with self._lock:
            file = self.work / "kubeconfig"
            if not file.exists():
                server, warn = eks_server(self._description()), partial(self.emit, "warning")
                # Three times in a lease, and always well within the 15 minutes that EKS accepts a token for.
                seconds = min(120, self.switches.lease_seconds / 3)
                self._token = self._token or TokenFile(self.work / "token", self._new_token, seconds, warn)
                content = kubeconfig(self.cluster.cluster_name, server, {"tokenFile": str(self._token.path)})
                file.write_text(dump_yaml(content), encoding="utf-8")
            return file

    @property
    def helm(self) -> Helm:
        """The pinned Helm, pointed at the cluster."""
        return Helm(self.processes, self.tools.path("helm"), self.kubeconfig)

    @property
    def kubernetes_version(self) -> str | None:
        """The cluster's version as EKS reports it; None before the cluster exists."""
        return self._description().get("version") if self.exists() else None

    def update_user_kubeconfig(self, file: str | Path | None = None) -> Path:
        """Add the cluster to `file`, by default the user's own kubeconfig, as its current context. Returns the file."""
        file = Path(file) if file else users_kubeconfig(self.environ)
        profile = self.environ.get("AWS_PROFILE")
        merge_into(file, eks_kubeconfig(self._description(), self.cluster.region, profile=profile))
        return file

    def outputs(self, slot: str) -> Mapping[str, Any] | None:
        """Return a terraform root's outputs, which are read once; None if it was never applied, or was destroyed."""
        with self._lock:
            if slot not in self._outputs:
                state = read_state(self.aws, self.cluster, slot)
                stored = state["outputs"] if state else {}
                self.secrets.add([output["value"] for output in stored.values() if output.get("sensitive")])
                values = {name: output["value"] for name, output in stored.items()}
                # A destroy leaves a state with nothing in it.
                self._outputs[slot] = values if values or managed_blocks(state or {}) else None
            return self._outputs[slot]

    def state_condition(self, slot: str) -> StateCondition:
        """Tell how a root's state compares with its checksum, which is read once."""
        if slot not in self._conditions:
            self._conditions[slot] = read_condition(self.aws, self.cluster, slot)
        return self._conditions[slot]

    def forget(self, slot: str) -> None:
        """Drop what was read of a slot. An apply may have changed its outputs, or even replaced the cluster."""
        with self._lock:
            self._outputs.pop(slot, None)
            self._conditions.pop(slot, None)
            if slot == BASE_SLOT:
                self._described = self._kube = None
                (self.work / "kubeconfig").unlink(missing_ok=True)

    def tofu(self, root: TerraformRoot) -> Tofu:
        """Return OpenTofu for a root, which is initialised on first use."""
        key = root.slot, root.directory
        if key not in self._roots:
            config = self.tofu_config
            layers = [layer.root for layer in self.workspace.layers if root.directory.is_relative_to(layer.root)]
            top = min(layers, key=lambda layer: len(layer.parts), default=root.directory)
            work = Path(tempfile.mkdtemp(prefix="terraform-", dir=self.work))
            # OpenTofu would refuse an altered state for its checksum, which a plan may not mend.
            uses_table = self.state_condition(root.slot) != "altered"
            program = self.tools.path("tofu")
            self._roots[key] = Tofu(
                self.processes, program, config, self.cluster, root, top, work, uses_lock_table=uses_table
            )
        return self._roots[key]

    def script_environ(self) -> dict[str, str]:
        """Return the variables that the classic contract adds to the environment of a script or a smoke test."""
        with self._lock:
            return {
                "PATH": self.tools.on_path(self.work / "bin"),
                "KUBECONFIG": str(self.kubeconfig),
                "OSDC_ROOT": str(self.workspace.root),
                "OSDC_UPSTREAM": str(self.workspace.platform),
                "CLUSTERS_YAML": str(self.workspace.file),
                "STATE_REGION": self.cluster.state.region,
                "AWS_REGION": self.environ.get("AWS_REGION") or self.cluster.state.region,
            }

    @cached_property
    def ecr(self) -> Registry:
        """The account's own registry in the cluster's region."""
        (grant,) = self.aws.call("ecr", self.cluster.region, "get_authorization_token")["authorizationData"]
        user, _, password = base64.b64decode(grant["authorizationToken"]).decode().partition(":")
        return Registry(grant["proxyEndpoint"], user, password)

    def source_image(self, reference: str) -> str:
        """Return where an image is read from: its own registry, or by its tag from the trusted `$OSDC_IMAGE_SOURCE`."""
        source = self.environ.get("OSDC_IMAGE_SOURCE")
        return f"{source}/{reference.partition('@')[0]}" if source else reference

    def tunnel(self, namespace: str, service: str, port: int) -> AbstractContextManager[str]:
        """Reach a Service. The `with` block gets the URL that `$OSDC_TUNNELS` gives, else that of a port-forward."""
        return open_tunnel(namespace, service, port, environ=self.environ, kubectl=self._kubectl_in_background)

    @property
    def tofu_config(self) -> Path:
        """OpenTofu's configuration file: `$TF_CLI_CONFIG_FILE`, else one that takes the provider from the cache."""
        with self._lock:
            if self._tofu_config is None:
                chosen = self.environ.get("TF_CLI_CONFIG_FILE")
                self._tofu_config = Path(chosen).absolute() if chosen else self.tools.tofu_config(self.work)
            return self._tofu_config

    def _kubectl_in_background(self, arguments: Sequence[str], ready: str) -> AbstractContextManager[re.Match[str]]:
        command = [str(self.tools.path("kubectl")), *arguments, f"--kubeconfig={self.kubeconfig}"]
        return self.processes.background(command, ready)

    def _digest_of(self, reference: str) -> str:
        return self.processes.output([self.tools.path("crane"), "digest", self.source_image(reference)]).strip()

    def _new_token(self) -> str:
        return self.aws.eks_token(self.cluster.cluster_name, self.cluster.region)

    def _description(self) -> Mapping[str, Any]:
        with self._lock:
            if not self.exists() or self._described is None:
                cluster = self.cluster
                where = f"there is no EKS cluster {cluster.cluster_name} in {cluster.region}"
                raise DeployError(f"{where}. Run: osdc deploy-base {cluster.id}")
            return self._described
