"""The one pod of a `direct` or `docker` runner, in which GitHub's agent runs the steps itself."""

from .. import kube, names
from .._model.templating import packaged_text
from ..kube import Manifest
from .docker_daemon import HOME, HOME_VOLUME, SOCKET_GROUP, client_mounts, copy_home, daemon_container, docker_volumes
from .effective import EffectiveRunner
from .job_pod import job_container, job_metadata, job_spec, job_variables
from .tools_image import in_tools_image, tools_volumes

# It names a script that Node.js loads before each JavaScript action. In `container` mode, the hooks see to that.
_PRELOAD_VARIABLE = "OSDC_ACTION_PRELOAD"


def _command(effective: EffectiveRunner) -> list[str]:
    if _PRELOAD_VARIABLE in job_variables(effective):
        return ["/bin/bash", "-c", packaged_text("wrap-node.sh"), "wrap-node", HOME]
    return [f"{HOME}/run.sh"]


def direct_pod(effective: EffectiveRunner, cluster_image: str, config_map: str) -> Manifest:
    """Build the pod. It runs a job's code, so it has a job's identity and none of an agent's rights."""
    definition = effective.runner
    image = definition.image or cluster_image
    runner = {"name": "runner", "image": image, "command": _command(effective), **job_container(effective)}
    spec = job_spec(effective, [runner])
    if definition.mode == "docker":
        runner["volumeMounts"] += client_mounts(effective)
        spec["volumes"] += docker_volumes(config_map)
        spec["initContainers"] = [copy_home(effective, image), daemon_container(effective)]
        spec.setdefault("securityContext", {})["supplementalGroups"] = [SOCKET_GROUP]
        # Also while a deploy is changing the fleet, the daemon starts only on a node that was made for it.
        spec["nodeSelector"] = {names.PRIVILEGED_LABEL: "true"}
    elif definition.tools_image:
        runner["volumeMounts"].append(kube.mount(HOME_VOLUME, HOME))
        spec["volumes"].append({"name": HOME_VOLUME, "emptyDir": {}})
        # At the job's own size, it adds nothing to what the pod requests.
        spec["initContainers"] = [copy_home(effective, image, (str(definition.vcpu), definition.kubernetes_memory))]
    if definition.tools_image:
        spec["containers"] = [in_tools_image(runner, definition.tools_image)]
        spec["volumes"] += tools_volumes(config_map)
    return {"metadata": job_metadata(effective), "spec": spec}
