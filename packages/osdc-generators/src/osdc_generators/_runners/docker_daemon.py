"""What `mode: docker` adds to a runner's pod: a Docker daemon, and the files that configure it and its client."""

from .. import kube, names
from .._instances.resources import DOCKER_DAEMON_SIZE
from .._model.addresses import DOCKER_RANGES
from .._model.mirrors import MIRRORS, Mirror
from .._model.templating import packaged_text
from ..kube import Manifest
from .effective import EffectiveRunner
from .github_access import proxy_variables
from .job_pod import job_variables
from .tools_image import tool_cache_mount

# The group `docker` of GitHub's runner image.
SOCKET_GROUP = 123

_IPV4_OPTIONS = (f"--default-address-pool=base={DOCKER_RANGES[0]},size=24",)
_NETWORK_OPTIONS = {
    "ipv4": _IPV4_OPTIONS,
    # Containers need IPv6 to reach the cluster's DNS and caches. Their IPv4 leaves by the pod's egress-only interface.
    "ipv6": (
        *_IPV4_OPTIONS,
        "--ipv6",
        f"--default-address-pool=base={DOCKER_RANGES[1]},size=64",
        # The runner makes a network for each job's `container:` and `services:`, and does not ask for IPv6.
        "--default-network-opt=bridge=com.docker.network.enable_ipv6=true",
        # A port on [::1] would lead to the container's IPv6 address, and be reset by a server that has only IPv4.
        # With nothing there, a client of `localhost` goes on to 127.0.0.1. To Docker, 0.0.0.0 means both families.
        "--ip=127.0.0.1",
        "--default-network-opt=bridge=com.docker.network.bridge.host_binding_ipv4=127.0.0.1",
    ),
}

HOME, HOME_VOLUME = "/home/runner", "docker-home"
# The daemon looks for the source of a bind mount among its own files, so these have one path in both containers.
_SHARED_FOLDERS = {HOME_VOLUME: HOME, "docker-tmp": "/tmp", "docker-mnt": "/mnt", "docker-socket": "/var/run"}
# This folder comes before the real client's in the image's PATH.
_CLIENT_FOLDER = "/usr/local/sbin"
_CLIENT_FILES = ("docker", "docker.variables", "docker.volumes")

# What EKS gives each container of a pod whose ServiceAccount names a role.
_ROLE_VARIABLES = ("AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_REGION", "AWS_STS_REGIONAL_ENDPOINTS")
_ROLE_TOKEN_FOLDER = "/var/run/secrets/eks.amazonaws.com/serviceaccount"


def _hosts_file(mirror: Mirror) -> str:
    """Pulls try Harbor first. Pushes, and what Harbor cannot serve, go to the registry itself."""
    return (
        f'server = "{mirror.upstream}"\n\n'
        f'[host."http://{names.HARBOR_IN_PODS}/v2/{mirror.project}"]\n'
        'capabilities = ["pull", "resolve"]\n'
        "override_path = true\n"
    )


def docker_files(effective: EffectiveRunner) -> dict[str, str]:
    """The content of the runner's ConfigMap: each registry's mirror, and the wrappers of runc and the client."""
    variables = list(job_variables(effective))
    volumes = [
        f"{mount['mountPath']}:{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}"
        for mount in effective.additions.mounts
    ]
    if effective.runner.iam_role:
        variables += _ROLE_VARIABLES
        volumes.append(f"{_ROLE_TOKEN_FOLDER}:{_ROLE_TOKEN_FOLDER}:ro")
    return {
        **{f"{mirror.registry}.toml": _hosts_file(mirror) for mirror in MIRRORS},
        "runc": packaged_text("docker-runc.sh"),
        "docker": packaged_text("docker-client.sh"),
        "docker.variables": "".join(f"{name}\n" for name in variables),
        "docker.volumes": "".join(f"{volume}\n" for volume in volumes),
    }


def docker_volumes(config_map: str) -> list[Manifest]:
    """The volumes that the pod needs for `client_mounts` and `daemon_container`."""
    hosts = [{"key": f"{mirror.registry}.toml", "path": f"{mirror.registry}/hosts.toml"} for mirror in MIRRORS]
    return [
        *({"name": name, "emptyDir": {}} for name in (*_SHARED_FOLDERS, "docker-data")),
        kube.config_map_volume("docker-mirrors", config_map, items=hosts),
        kube.config_map_volume("docker-client", config_map, defaultMode=0o755),
    ]


def _shared_mounts(effective: EffectiveRunner) -> list[Manifest]:
    # Both containers have the modules' mounts, and a path can have only one.
    of_modules = {mount["mountPath"] for mount in effective.additions.mounts}
    return [kube.mount(volume, path) for volume, path in _SHARED_FOLDERS.items() if path not in of_modules]


def client_mounts(effective: EffectiveRunner) -> list[Manifest]:
    """The mounts that give the runner's container the daemon's socket and the client's wrapper."""
    wrapper = [kube.mount("docker-client", f"{_CLIENT_FOLDER}/{name}", subPath=name) for name in _CLIENT_FILES]
    return [*_shared_mounts(effective), *wrapper]


def _running(script: str, effective: EffectiveRunner) -> Manifest:
    """The keys of a container that runs one of our scripts, with the cluster's proxy if it has one."""
    text = packaged_text(f"{script}.sh")
    if variables := proxy_variables(effective.cluster):
        return {"command": ["/bin/sh", "-c", packaged_text("docker-proxy.sh") + text, script], "env": variables}
    return {"command": ["/bin/sh", "-c", text, script]}


def copy_home(effective: EffectiveRunner, runner_image: str, size: tuple[str, str] = DOCKER_DAEMON_SIZE) -> Manifest:
    """The init container that fills the volume of the home folder from the runner image's, which holds the agent."""
    return {
        "name": "copy-home",
        "image": runner_image,
        **_running("docker-home", effective),
        "args": [HOME, "/mnt/home"],
        "resources": kube.resources(size),
        "volumeMounts": [kube.mount(HOME_VOLUME, "/mnt/home")],
    }


def daemon_container(effective: EffectiveRunner) -> Manifest:
    """The pod's last init container, which is ready before the runner starts and ends with it."""
    return {
        "name": "docker",
        "image": effective.cluster.arc_runners.docker_image,
        "restartPolicy": "Always",
        **_running("docker-daemon", effective),
        "args": [
            "--host=unix:///var/run/docker.sock",
            f"--group={SOCKET_GROUP}",
            # Only this image store reads hosts.toml. The classic one can mirror nothing but Docker Hub.
            "--feature=containerd-snapshotter=true",
            *_NETWORK_OPTIONS[effective.cluster.base.ip_family],
        ],
        "securityContext": {"privileged": True},
        "startupProbe": {
            "exec": {"command": ["docker", "version"]},
            "periodSeconds": 2,
            "timeoutSeconds": 10,
            "failureThreshold": 60,
        },
        "resources": kube.resources(DOCKER_DAEMON_SIZE),
        "volumeMounts": [
            *_shared_mounts(effective),
            kube.mount("docker-data", "/var/lib/docker"),
            kube.mount("docker-client", "/opt/osdc/runc", subPath="runc"),
            kube.mount("docker-mirrors", "/etc/docker/certs.d", read_only=True),
            *([tool_cache_mount()] if effective.runner.tools_image else []),
            *effective.additions.mounts,
        ],
    }
