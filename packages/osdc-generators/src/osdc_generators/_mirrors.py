"""The registries that Harbor caches, and the node configuration that points containerd at it."""

from typing import NamedTuple

from . import names
from ._templates import render_template


class Mirror(NamedTuple):
    registry: str
    project: str

    @property
    def upstream(self) -> str:
        # `docker.io` is only a name: it does not serve the registry API.
        return "https://registry-1.docker.io" if self.registry == "docker.io" else f"https://{self.registry}"


MIRRORS = (
    Mirror("docker.io", "dockerhub-cache"),
    Mirror("ghcr.io", "ghcr-cache"),
    Mirror("public.ecr.aws", "ecr-public-cache"),
    Mirror("nvcr.io", "nvcr-cache"),
    Mirror("registry.k8s.io", "k8s-cache"),
    Mirror("quay.io", "quay-cache"),
)


def mirror_functions() -> str:
    """Shell that defines `configure_registry_mirrors NODE_ADDRESS` and `imds PATH`."""
    return render_template("mirrors.sh.j2", mirrors=MIRRORS, harbor=names.HARBOR_ON_NODES)
