"""What a Stack and its supervisor process tell each other, as one line of JSON each way."""

from dataclasses import dataclass

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "crane")
# The release that the stand-in for GitHub calls the latest.
RUNNER_VERSION = "2.334.0"


@dataclass(frozen=True)
class Order:
    folder: str
    workspace_root: str
    programs: dict[str, str]


@dataclass(frozen=True)
class Ready:
    aws_endpoint: str = ""
    aws_account: str = ""
    audit_log: str = ""
    registry: str = ""
    harbor: str = ""
    kube_endpoint: str = ""
    ca_file: str = ""
    admin_token: str = ""
    error: str = ""
