"""Starts one of the hooks' processes: `serve` on the agent, `read-*` and `mount-*` on a node, and the rest in a pod."""

import sys


def main(role: str, *arguments: str) -> None:
    """Run a role. Each imports only its own code, since the job's pod has it as source and must compile it."""
    if role == "serve":
        from .server import serve

        serve(*arguments)
    elif role == "supervise":
        from .inside.supervisor import supervise

        supervise(*arguments)
    elif role == "relay":
        from .inside.relay import relay

        relay(*arguments)
    elif role == "fill":
        from .inside.volumes import fill

        fill(*arguments)
    elif role == "read-image":
        from .node_reader import print_image

        print_image(*arguments)
    elif role == "read-log":
        from .node_reader import print_log

        print_log(*arguments)
    elif role == "mount-folders":
        from .node_mounter import mount_folders

        mount_folders(*arguments)
    else:
        sys.exit(f"The hooks have no role {role!r}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
