"""A job's pod and its Secrets, from the runner's template and the job's request.

All that a workflow may have taken from a secret, such as a service's variables, arguments and health check, goes into
a Secret. The kubelet expands nothing that comes from there, so text also arrives as it was written.
"""

import base64
import io
import json
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path

from .api import Object
from .errors import HookError
from .folders import WORK, Folders
from .options import SERVICE_MEMORY, SERVICE_MILLICORES, Options, Volume
from .request import Container, Registry
from .services import HEALTH_VARIABLE, Service, image_name
from .template import GPU, SHARED_MEMORY, Template

JOB_CONTAINER = "job"
# With a container's name after it, this names the init container that fills its volumes.
FILLER = "volumes-of-"
AGENT_LABEL = "runner-pod"
SERVICES_ANNOTATION = "osdc.io/services"
_RUNTIME = "/__osdc/runtime"
_CODE = "/__osdc/code"
_HOOKS = (f"{_RUNTIME}/sh", f"{_RUNTIME}/python.sh", f"{_CODE}/hooks.zip")
MAIN = "import runpy\n\nrunpy.run_module('job_hooks', run_name='__main__')\n"
"""The `__main__.py` that makes a folder or a zip file with this package into a program."""

_IDENTITY = {
    "osdc.io/repository": "GITHUB_REPOSITORY",
    "osdc.io/workflow": "GITHUB_WORKFLOW",
    "osdc.io/run-id": "GITHUB_RUN_ID",
    "osdc.io/run-attempt": "GITHUB_RUN_ATTEMPT",
    "osdc.io/job": "GITHUB_JOB",
}
_WORK_VOLUME = "osdc-work"
_WORKFLOWS_VOLUME = "workflow-"
# It runs before the job does, so it adds nothing to what the pod needs of a node.
_FILLERS_SIZE = {"cpu": "500m", "memory": "256Mi"}
_HOSTS = "/etc/hosts"
_LOOPBACK = "127.0.0.1"
_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DOCKER_HUB = "https://index.docker.io/v1/"


def pod_name(environ: Mapping[str, str]) -> str:
    """Name the pod of this agent's job. An agent that replaces a lost one has the same name, but another uid."""
    try:
        return f"{environ['ACTIONS_RUNNER_POD_NAME']}-{environ['OSDC_AGENT_UID'][:5]}-workflow"
    except KeyError as error:
        raise HookError(f"The agent's pod lacks the variable {error}, which the hooks need.") from None


def hooks_command(role: str, pod: str, container: str) -> list[str]:
    """Build the command of a container's supervisor, or of a relay to it. A pod's containers share their sockets."""
    return [*_HOOKS, role, pod if container == JOB_CONTAINER else container]


class JobPod:
    """Builds `pod`, and then the `secrets` that go with it. `hosts` are the names that lead to the services."""

    def __init__(
        self,
        template: Template,
        environ: Mapping[str, str],
        job: Container,
        options: Options,
        services: Sequence[Service],
        hosts: Iterable[str],
    ) -> None:
        self.name = pod_name(environ)
        self._template = template
        self._environ = environ
        self._secret_files: dict[str, bytes] = {"hooks.zip": _own_code()}
        self._volumes: dict[str, Object] = {each["name"]: deepcopy(each) for each in template.spec.get("volumes") or ()}
        self._named_volumes: dict[str, str] = {}
        logins = [each.registry for each in (job, *(service.request for service in services)) if each.registry]
        self._logins = {f"{self.name}-login-{index}": login for index, login in enumerate(dict.fromkeys(logins))}

        spec = deepcopy(template.spec)
        containers = [self._job_container(job, options), *map(self._service_container, services)]
        all_options = [options, *(service.options for service in services)]
        self._add_host_names(spec, containers, all_options, hosts)
        for container, its_options in zip(containers, all_options, strict=True):
            if targets := [volume.target for volume in its_options.volumes if volume.is_filled]:
                spec["initContainers"] = [*(spec.get("initContainers") or ()), self._filler(container, targets)]
        if groups := [group for each in all_options for group in each.more_groups]:
            security = spec.setdefault("securityContext", {})
            security["supplementalGroups"] = [*security.get("supplementalGroups", ()), *groups]
        spec["containers"] = [*containers, *template.sidecars]
        spec["volumes"] = list(self._volumes.values())
        spec["imagePullSecrets"] = [*spec.get("imagePullSecrets", ()), *({"name": name} for name in self._logins)]
        spec["restartPolicy"] = "Never"
        spec.setdefault("terminationGracePeriodSeconds", 1)
        # Otherwise each Service in the namespace would add variables to the job's.
        spec.setdefault("enableServiceLinks", False)
        self.pod = {"apiVersion": "v1", "kind": "Pod", "metadata": self._metadata(services), "spec": spec}

    def secrets(self, created: Object) -> list[Object]:
        """Return the Secrets of the pod as it was created, which owns them, in the order in which to create them."""
        metadata = {
            "labels": created["metadata"]["labels"],
            "ownerReferences": [_owner(self.name, created["metadata"]["uid"])],
        }

        def secret(name: str, kind: str, files: Mapping[str, bytes]) -> Object:
            data = {key: base64.b64encode(content).decode() for key, content in files.items()}
            return {"metadata": {"name": name, **metadata}, "type": kind, "immutable": True, "data": data}

        logins = [
            secret(name, "kubernetes.io/dockerconfigjson", {".dockerconfigjson": _docker_config(login)})
            for name, login in self._logins.items()
        ]
        # The kubelet pulls no image before it has mounted this one, so it cannot miss a login.
        return [*logins, secret(self.name, "Opaque", self._secret_files)]

    def _metadata(self, services: Sequence[Service]) -> Object:
        agent = self._environ["ACTIONS_RUNNER_POD_NAME"]
        identity = {key: self._environ[name] for key, name in _IDENTITY.items() if name in self._environ}
        labels = {key: _label_value(text) for key, text in identity.items()}
        names = json.dumps({service.container: service.name for service in services})
        given = self._template.metadata
        return {
            "name": self.name,
            "labels": {**(given.get("labels") or {}), **labels, AGENT_LABEL: agent},
            # A label cannot hold a slash, or more than 63 characters. These can.
            "annotations": {**(given.get("annotations") or {}), **identity, SERVICES_ANNOTATION: names},
            # The VPC CNI applies network policies only to pods that have a controller.
            "ownerReferences": [_owner(agent, self._environ["OSDC_AGENT_UID"]) | {"controller": True}],
        }

    def _job_container(self, job: Container, options: Options) -> Object:
        container = self._container(JOB_CONTAINER, job, options, self._template.settings("job"))
        container["command"] = hooks_command("supervise", self.name, JOB_CONTAINER)
        # The runtime would make a working directory as root, and the image's user could not write there.
        for key in ("args", "workingDir"):
            container.pop(key, None)
        container["volumeMounts"] += [
            self._mount(_WORK_VOLUME, {"emptyDir": {}}, WORK),
            self._mount("osdc-home", {"emptyDir": {}}, "/github/home"),
            self._mount("osdc-event", {"emptyDir": {}}, "/github/workflow"),
            self._mount("osdc-externals", self._on_node("externals"), "/__e", readOnly=True),
            *self._hooks_mounts(),
        ]
        if options.shared_memory and (volume := self._template.shared_memory_volume):
            self._volumes[volume] = {"name": volume, **_in_memory(options.shared_memory)}
        return container

    def _service_container(self, service: Service) -> Object:
        request, options = service.request, service.options
        size = {"cpu": f"{SERVICE_MILLICORES}m", "memory": str(SERVICE_MEMORY + (options.shared_memory or 0))}
        settings: Object = {"resources": {"requests": size, "limits": dict(size)}}
        # `job` would name the job's own settings.
        names = [name for name in ("service", image_name(request.image), service.name) if name != JOB_CONTAINER]
        container = self._container(service.container, request, options, settings | self._template.settings(*names))
        variables = {"CI": "true", **options.variables, **request.variables, "GITHUB_ACTIONS": "true"}

        def hidden(words: Iterable[str]) -> list[str]:
            references = []
            for word in words:
                name = f"OSDC_ARGUMENT_{len(variables)}"
                variables[name] = word
                references.append(f"$({name})")
            return references

        entry_point = request.entry_point or options.entry_point
        if entry_point is not None:
            # An empty entry point only removes the image's, so the arguments are the whole command.
            container["command"] = hidden([entry_point, *request.arguments] if entry_point else request.arguments)
        elif request.arguments:
            container["args"] = hidden(request.arguments)
        if options.working_directory:
            container["workingDir"] = options.working_directory
        if options.health and options.health.command:
            variables[HEALTH_VARIABLE] = options.health.command
        if options.shared_memory:
            memory = _in_memory(options.shared_memory)
            container["volumeMounts"].append(self._mount(f"{service.container}-shm", memory, SHARED_MEMORY))
        container["env"] = [each for each in container.get("env") or () if each["name"] not in variables]
        for index, (name, value) in enumerate(variables.items()):
            key = f"{service.container}.{index}"
            self._secret_files[key] = value.encode()
            container["env"].append({"name": name, "valueFrom": {"secretKeyRef": {"name": self.name, "key": key}}})
        return container

    def _container(self, name: str, request: Container, options: Options, settings: Object) -> Object:
        """Build what the job's container and a service have in common."""
        container: Object = settings | {"name": name, "image": request.image}
        # GitHub's Docker runner always pulls, so a tag that has moved is never stale.
        container["imagePullPolicy"] = settings.get("imagePullPolicy", "Always")
        container["volumeMounts"] = [*(settings.get("volumeMounts") or ()), *map(self._volume_mount, options.volumes)]
        size = {"cpu": options.millicores and f"{options.millicores}m", "memory": options.memory}
        asked = {key: str(amount) for key, amount in size.items() if amount}
        if options.gpus is not None:
            asked[GPU] = str(options.gpus)
        resources = container.setdefault("resources", {})
        # Equal requests and limits keep the pod in the class whose cores are pinned.
        for key in ("requests", "limits"):
            resources[key] = {**(resources.get(key) or {}), **asked}
        given = settings.get("securityContext") or {}
        wanted = _security_context(options)
        if fixed := sorted(key for key in wanted if given.get(key, wanted[key]) != wanted[key]):
            raise HookError(
                f"This runner fixes a container's {' and '.join(fixed)}. Remove the option that changes it."
            )
        container["securityContext"] = given | wanted
        return container

    def _filler(self, container: Object, targets: Sequence[str]) -> Object:
        """Build the init container that copies what a container's image has at these paths into its volumes."""
        mounts = self._hooks_mounts()
        command = [*_HOOKS, "fill", f"{_RUNTIME}/sh"]
        for mount in container["volumeMounts"]:
            if mount["mountPath"] in targets:
                folder = f"/__osdc/volumes/{len(mounts)}"
                mounts.append({"name": mount["name"], "mountPath": folder})
                # The kubelet would expand $(NAME).
                command += [mount["mountPath"].replace("$", "$$"), folder]
        security = self._template.settings("job").get("securityContext") or {}
        # Only root can keep the files' owners.
        if {"runAsUser", "runAsNonRoot"}.isdisjoint([*security, *(self._template.spec.get("securityContext") or ())]):
            security["runAsUser"] = 0
        return {
            "name": FILLER + container["name"],
            "image": container["image"],
            "imagePullPolicy": container["imagePullPolicy"],
            "command": command,
            "resources": {"requests": _FILLERS_SIZE, "limits": _FILLERS_SIZE},
            "securityContext": security,
            "volumeMounts": mounts,
        }

    def _hooks_mounts(self) -> list[Object]:
        # A node may have another release of the hooks than this agent, so only Python is taken from there.
        code = {"secretName": self.name, "items": [{"key": "hooks.zip", "path": "hooks.zip"}]}
        return [
            self._mount("osdc-runtime", self._on_node("runtime"), _RUNTIME, readOnly=True),
            self._mount("osdc-code", {"secret": code}, _CODE, readOnly=True),
        ]

    def _on_node(self, folder: str) -> Object:
        # With the type Directory, the kubelet waits until the node's installer has made it.
        return {"hostPath": {"path": f"{self._environ['OSDC_NODE_FOLDER']}/{folder}", "type": "Directory"}}

    def _volume_mount(self, volume: Volume) -> Object:
        name = f"{_WORKFLOWS_VOLUME}{len(self._volumes)}"
        if volume.name:
            name = self._named_volumes.setdefault(volume.name, name)
        source = _in_memory(volume.size) if volume.in_memory else {"emptyDir": {}}
        return self._mount(name, source, volume.target, readOnly=volume.read_only)

    def _mount(self, name: str, source: Object, path: str, **more: object) -> Object:
        self._volumes[name] = {"name": name, **source}
        return {"name": name, "mountPath": path, **more}

    def _add_host_names(
        self, spec: Object, containers: Iterable[Object], all_options: Sequence[Options], services: Iterable[str]
    ) -> None:
        """Have each name lead to loopback, since a pod's containers share one network. The job's options are first."""
        job, *of_services = all_options
        if job.hostname:
            spec["hostname"] = job.hostname
        local = [*services, *(each.hostname for each in of_services if each.hostname)]
        local += [alias for each in all_options for alias in each.aliases]
        entries = [(_LOOPBACK, name) for name in local] + [entry for each in all_options for entry in each.hosts]
        entries = list(dict.fromkeys((address, name.lower()) for address, name in entries))
        allowed = [entry for entry in entries if re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", entry[1])]
        # An address is the key of its entry, so it may have only one.
        names_of: dict[str, list[str]] = {}
        for alias in spec.get("hostAliases") or ():
            names_of.setdefault(alias["ip"], []).extend(alias["hostnames"])
        for address, name in allowed:
            names_of.setdefault(address, []).append(name)
        spec["hostAliases"] = [{"ip": address, "hostnames": names} for address, names in names_of.items()]
        if allowed == entries:
            return
        # Kubernetes writes no name with an underscore, so the containers get a file of ours in place of its own.
        own_name = spec.get("hostname") or self.name[:63].rstrip("-.")
        lines = [f"{_LOOPBACK} localhost {own_name}", "::1 localhost ip6-localhost ip6-loopback"]
        lines += [" ".join([address, *names]) for address, names in names_of.items()]
        lines += [" ".join(entry) for entry in entries if entry not in allowed]
        self._secret_files["hosts"] = "".join(f"{line}\n" for line in lines).encode()
        source = {"secret": {"secretName": self.name, "items": [{"key": "hosts", "path": "hosts"}]}}
        for container in containers:
            container["volumeMounts"].append(self._mount("osdc-hosts", source, _HOSTS, subPath="hosts"))


def step_container(template: Template, pod: Object, name: str, image: str) -> Object:
    """Build a `docker://` step's ephemeral container, which has the runner's settings but none of the job's options."""
    job = next(container for container in pod["spec"]["containers"] if container["name"] == JOB_CONTAINER)
    settings = template.settings("job")
    # These only make the places, also in a read-only image. node_mounter.py mounts the right folder over each.
    mounts: list[Object] = [{"name": _WORK_VOLUME, "mountPath": path} for path in Folders(WORK, "").of_container_steps]
    moved: dict[str, str] = {}
    for mount in job["volumeMounts"]:
        if mount["name"].startswith(_WORKFLOWS_VOLUME) or mount["mountPath"] == _HOSTS:
            continue
        if "subPath" in mount:
            # An ephemeral container can mount only a whole volume, so the variables that name the file follow it.
            folder = f"/__osdc/volumes/{len(moved)}"
            moved[mount["mountPath"]] = f"{folder}/{mount['subPath']}"
            mount = {"name": mount["name"], "mountPath": folder, "readOnly": mount.get("readOnly", False)}
        mounts.append(mount)
    variables = [
        each | {"value": moved[each["value"]]} if each.get("value") in moved else each for each in job.get("env") or ()
    ]
    return {
        "name": name,
        "image": image,
        "command": hooks_command("supervise", pod["metadata"]["name"], name),
        # The runtime would make the image's, which may be below /github/workspace.
        "workingDir": "/",
        "imagePullPolicy": settings.get("imagePullPolicy", "Always"),
        "securityContext": settings.get("securityContext") or {},
        "env": variables,
        "envFrom": job.get("envFrom") or [],
        "volumeMounts": mounts,
    }


def _security_context(options: Options) -> Object:
    capabilities = {"add": options.added_capabilities, "drop": options.dropped_capabilities}
    context = {
        "runAsUser": options.user,
        "runAsGroup": options.group,
        "readOnlyRootFilesystem": options.read_only or None,
        "allowPrivilegeEscalation": False if options.no_new_privileges else None,
        "capabilities": capabilities if any(capabilities.values()) else None,
    }
    return {key: value for key, value in context.items() if value is not None}


def _owner(pod: str, uid: str) -> Object:
    return {"apiVersion": "v1", "kind": "Pod", "name": pod, "uid": uid}


def _in_memory(size: int | None) -> Object:
    return {"emptyDir": {"medium": "Memory", "sizeLimit": str(size)} if size else {"medium": "Memory"}}


def _label_value(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", text)[:63].strip("_.-")


def _docker_config(login: Registry) -> bytes:
    is_docker_hub = login.server in ("", "docker.io", "index.docker.io")
    token = base64.b64encode(f"{login.username}:{login.password}".encode()).decode()
    return json.dumps({"auths": {_DOCKER_HUB if is_docker_hub else login.server: {"auth": token}}}).encode()


def _own_code() -> bytes:
    """Return this package as a zip file that Python can run."""
    package = Path(__file__).parent
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", MAIN)
        for file in sorted(package.rglob("*.py")):
            archive.writestr(f"job_hooks/{file.relative_to(package)}", file.read_bytes())
    return content.getvalue()
