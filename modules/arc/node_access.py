"""The containers through which agents reach a job's node, and what holds each agent to its own job there.

RBAC can only grant the logs of a whole namespace, and admission does not govern reading. It does govern an exec.
"""

from collections.abc import Mapping

from osdc_generators import Manifest, kube, names
from osdc_generators._internal import POD_OF_TOKEN, admission_policy, cel

_READER, _MOUNTER = "reader", "mounter"
_LOGS, _IMAGES = "/var/log/pods", "/var/lib/containerd/io.containerd.content.v1.content"
_PROCESSES = "/node/proc"


def containers() -> list[Manifest]:
    """Build the containers, which only wait to be entered. They have the installer's volume `node`, and `volumes`."""
    reader = _waiting(
        _READER, {"logs": _LOGS, "images": _IMAGES}, {"OSDC_POD_LOGS": _LOGS, "OSDC_CONTENT_STORE": _IMAGES}
    )
    # Apart from the reader, which parses what jobs have written.
    mounter = _waiting(_MOUNTER, {"processes": _PROCESSES}, {"OSDC_NODE_PROCESSES": _PROCESSES})
    return [reader, mounter | {"securityContext": {"privileged": True}}]


def _waiting(name: str, folders: Mapping[str, str], variables: Mapping[str, str]) -> Manifest:
    mounted = {"node": names.HOST_JOB_HOOKS_PATH, **folders}
    return {
        "name": name,
        "image": names.STATIC_SHELL_IMAGE,
        "command": ["sleep", "infinity"],
        "env": kube.env(variables),
        "volumeMounts": [kube.mount(volume, path, read_only=True) for volume, path in mounted.items()],
    }


def volumes() -> list[Manifest]:
    """Build the volumes that the containers read."""
    folders = {"logs": _LOGS, "images": _IMAGES, "processes": "/proc"}
    return [kube.host_volume(name, path) for name, path in folders.items()]


def rights() -> list[Manifest]:
    """Build the agents' right to find and enter the containers, after the policy that limits it."""
    is_own_job = f"object.command[4].startsWith({cel(f'{names.RUNNER_NAMESPACE}_')} + {POD_OF_TOKEN} + '-')"
    allowed = [
        _runs(_READER, "read-image", arguments=1),
        f"{_runs(_READER, 'read-log', arguments=2)} && {is_own_job}",
        f"{_runs(_MOUNTER, 'mount-folders', arguments=3)} && {is_own_job}",
    ]
    message = "an agent may only read an image's settings, and read the logs and mount the folders of its own job"
    user = f"system:serviceaccount:{names.RUNNER_NAMESPACE}:{names.AGENT_IDENTITY}"
    execs = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CONNECT"], "resources": ["pods/exec"]}
    spec = {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": names.HOOKS_NAMESPACE}},
            "resourceRules": [execs],
        },
        "matchConditions": [{"name": "account", "expression": f"request.userInfo.username == {cel(user)}"}],
        "validations": [{"expression": "\n|| ".join(allowed), "message": message}],
    }
    agents = kube.account_subject(names.AGENT_IDENTITY, names.RUNNER_NAMESPACE)
    rules = [kube.rule("pods", "list"), kube.rule("pods/exec", "create get")]
    return [
        *admission_policy("osdc-node-access", spec),
        *kube.grant("node-access", agents, rules, names.HOOKS_NAMESPACE),
    ]


def _runs(container: str, role: str, *, arguments: int) -> str:
    """Say in CEL that an exec starts the hooks in this role and container, with so many arguments."""
    start = [*(f"{names.HOST_JOB_HOOKS_PATH}/runtime/{part}" for part in ("sh", "python.sh", "app")), role]
    given = ", ".join(f"object.command[{index}]" for index in range(len(start)))
    return (
        f"object.container == {cel(container)} && size(object.command) == {len(start) + arguments}"
        f" && [{given}] == {cel(start)}"
    )
