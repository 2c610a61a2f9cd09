"""OSDC's live stages: bootstrap, plan, apply and smoke. `osdc_deploy.rehearsal` runs them on a local stack."""

from ._adapters.toolchain import Toolchain
from ._engine import apply, deploy, plan
from ._errors import (
    AwsError,
    Cancelled,
    DeployError,
    KubeError,
    LeaseError,
    Refused,
    RegistryError,
    TimedOut,
    ToolError,
)
from ._events import Event, Subscriber
from ._export import generate_arc_runners, write_rendering
from ._operation import exclusive, operation
from ._refresh import fetch_instance_facts, pull_charts
from ._rendering import check, explain, render
from ._results import Consequence, Plan, Report
from ._smoke import SmokeCheck, SmokeResult, smoke
from ._state import bootstrap
from ._target import Target

__all__ = [
    "AwsError",
    "Cancelled",
    "Consequence",
    "DeployError",
    "Event",
    "KubeError",
    "LeaseError",
    "Plan",
    "Refused",
    "RegistryError",
    "Report",
    "SmokeCheck",
    "SmokeResult",
    "Subscriber",
    "Target",
    "TimedOut",
    "ToolError",
    "Toolchain",
    "apply",
    "bootstrap",
    "check",
    "deploy",
    "exclusive",
    "explain",
    "fetch_instance_facts",
    "generate_arc_runners",
    "operation",
    "plan",
    "pull_charts",
    "render",
    "smoke",
    "write_rendering",
]
