from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from osdc_config import Count, Model, Positive
from osdc_generators import Context, Download, Image, IpFamily, Objects, Step, kube, names
from osdc_generators.kit import (
    Conflict,
)

NAME = "image-cache-janitor"
NAMESPACE = "kube-system"
SOCKET = "/run/containerd/containerd.sock"
CRICTL = Download(
    "https://github.com/kubernetes-sigs/cri-tools/releases/download/v1.35.0/crictl-v1.35.0-linux-{arch}.tar.gz",
    {
        "amd64": "2e141e5b22cb189c40365a11807d69b76b9b3caced89fac2f4ec879408ce2177",
        "arm64": "519071de89b64c43e2a1661bb5489c6c3fd5e9e5fcef75e50e542b0c891f1118",
    },
    "crictl",
)


class Settings(Model):
    """The clean-up of each node's image cache.

    Attributes:
        limit_gi: The size, in GiB, at which a clean-up starts. Unless it is set, at most a fifth of the node's disk.
        target_gi: The size, in GiB, at which it stops. It shrinks in step with the limit.
        interval_seconds: The time between checks.
    """

    limit_gi: Positive = 500
    target_gi: Count = 400
    interval_seconds: Positive = 300

    @model_validator(mode="after")
    def _target_below_limit(self) -> Self:
        if self.target_gi >= self.limit_gi:
            message = f"target_gi ({self.target_gi}) must be below limit_gi ({self.limit_gi})"
            raise Conflict(message, "target_gi", "limit_gi", hint="Lower the one or raise the other.")
        return self


def steps(ctx: Context) -> Iterator[Step]:
    settings = ctx.settings(Settings)
    image = Image(NAME, ctx.path("src/image_cache_janitor"), ctx.path("docker/requirements.txt"), [CRICTL], user="0")
    variables = {
        "IMAGE_CACHE_LIMIT_GI": settings.limit_gi,
        "IMAGE_CACHE_TARGET_GI": settings.target_gi,
        "IMAGE_CACHE_DISK_PERCENT": 100 if "limit_gi" in settings.model_fields_set else 20,
        "CHECK_INTERVAL_SECONDS": settings.interval_seconds,
        "CONTAINER_RUNTIME_ENDPOINT": f"unix://{SOCKET}",
        "METRICS_ADDRESS": IpFamily.of(ctx.cluster).any_address,
    }
    container = {
        "name": "janitor",
        "image": image.reference,
        "env": kube.env(variables),
        "ports": [{"name": "metrics", "containerPort": 9103}],
        "resources": kube.resources(("50m", "64Mi"), ("200m", "256Mi")),
        "securityContext": {"privileged": True},
        "volumeMounts": [kube.mount("containerd", SOCKET)],
    }
    nodes = kube.requirement(names.WORKLOAD_LABEL, names.RUNNER_WORKLOAD, names.BUILDKIT_WORKLOAD)
    # Those get one job's images, and are then terminated.
    not_single_use = kube.requirement(names.SINGLE_USE_LABEL, operator="DoesNotExist")
    pod = {
        "serviceAccountName": NAME,
        "automountServiceAccountToken": False,
        "priorityClassName": "system-node-critical",
        # A node under disk pressure needs it most. Its image pull is retried until the node can reach Harbor.
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": kube.required_nodes(nodes, not_single_use)},
        "containers": [container],
        "volumes": [kube.host_volume("containerd", SOCKET, "Socket")],
    }
    daemon_set = kube.workload(
        "DaemonSet",
        NAME,
        NAMESPACE,
        selector={"app": NAME},
        labels={"app.kubernetes.io/name": NAME},
        pod=pod,
        updateStrategy=kube.rolling("25%"),
    )
    yield image
    yield Objects([kube.service_account(NAME, NAMESPACE), daemon_set])
