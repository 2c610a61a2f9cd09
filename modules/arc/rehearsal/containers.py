"""Stand-ins for the images with which nodes get the container hooks and the network plugins."""

from osdc_deploy import Target
from osdc_deploy.rehearsal import CondaForge, Containers, Debian, StandInImage
from osdc_generators import names


def prepare(containers: Containers, target: Target) -> None:
    plugins: dict[str, Debian | CondaForge] = {
        f"/init/{name}": CondaForge("cni-plugins", "1.3.0", f"lib/cni/{name}")
        for name in ("host-local", "loopback", "ptp")
    }
    # The real program also asks EC2 for the node's interface, and turns forwarding on.
    install = ["cp", "-P", *plugins, "/host/opt/cni/bin"]
    containers.provide_image(StandInImage(names.CNI_PLUGINS_IMAGE, plugins, entrypoint=install))
    if target.cluster.arc.hooks == "osdc":
        containers.provide_image(StandInImage(names.STATIC_SHELL_IMAGE))
    if target.cluster.arc.downloads_hooks:
        # Unlike Alpine's, the static BusyBox's wget lacks timeouts and modern TLS, and its shell would use no other.
        programs: dict[str, Debian | CondaForge] = {
            "/usr/local/bin/wget": CondaForge("wget", "1.25.0", "bin/wget"),
            "/bin/sh": Debian("bash", "/bin/bash"),
        }
        containers.provide_image(StandInImage(names.ALPINE_IMAGE, programs))
