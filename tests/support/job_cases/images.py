"""The images of the jobs in the table."""

import platform
from dataclasses import replace

from osdc_deploy.rehearsal import Debian, StandInImage
from osdc_deploy.rehearsal._containers.conventions import PRIVATE_REGISTRY

# Some actions' images declare the workspace, which must not hide it.
TOOL = StandInImage(
    "rehearsal.invalid/tool",
    entrypoint=["/bin/echo", "entry point:"],
    working_dir="/github/workspace",
    config={"Cmd": ["usual"], "Volumes": {"/github/workspace": {}}},
)
SERVER = StandInImage("rehearsal.invalid/web_server", entrypoint=["httpd", "-f", "-v", "-h", "/etc", "-p"])
PRIVATE = replace(SERVER, reference=f"{PRIVATE_REGISTRY}/server")
_EACH_SECOND = {"Interval": 10**9, "Retries": 60}
# It is ready four seconds after it starts, as only its own HEALTHCHECK knows.
SLOW = StandInImage(
    f"{PRIVATE_REGISTRY}/slow",
    entrypoint=["sh", "-c", "sleep 4; touch /data/checked; exec sleep 900"],
    config={"Healthcheck": {"Test": ["CMD", "ls", "/data/checked"], **_EACH_SECOND}},
)
SICK = StandInImage(
    "rehearsal.invalid/sick",
    entrypoint=["sh", "-c", "echo its log; exec sleep 900"],
    env={"WORD": "never"},
    config={"Healthcheck": {"Test": ["CMD-SHELL", "echo $WORD well; false"], **_EACH_SECOND, "Retries": 9000}},
)
NOT_ROOT = StandInImage(
    "rehearsal.invalid/not-root",
    user=1234,
    folders=["/seeded"],
    files={"/seeded/file": "from the image\n", "/opt/libc.so.6": "no library"},
    env={"LD_PRELOAD": "/opt/libc.so.6", "LD_LIBRARY_PATH": "/opt"},
)
# It calls itself Alpine, and has no C library at all for the hooks to lean on.
BARE = StandInImage(
    "rehearsal.invalid/bare",
    files={"/etc/os-release": "ID=alpine\n", "/opt/folder/inner/file": ""},
    lacks=["tail", "tar", "ld-linux", "x86_64-linux-gnu", "aarch64-linux-gnu"],
)
_MUSL_LOADER = f"/lib/ld-musl-{platform.machine()}.so.1"
# As in Alpine, musl is the only C library, and the shell is linked with it. The other commands are a static BusyBox.
MUSL = StandInImage(
    "rehearsal.invalid/musl",
    programs={
        _MUSL_LOADER: Debian("musl", f"/usr{_MUSL_LOADER}"),
        "/bin/sh": Debian("mksh", f"/usr/lib/{platform.machine()}-linux-musl/bin/mksh"),
    },
    env={"LD_PRELOAD": _MUSL_LOADER, "LD_LIBRARY_PATH": "/lib"},
    lacks=BARE.lacks,
)
IMAGES = (TOOL, SERVER, PRIVATE, SLOW, SICK, NOT_ROOT, BARE, MUSL)
