"""OSDC's live stages: bootstrap, plan, apply and smoke. `osdc_deploy.rehearsal` runs them on a local stack."""

from ._adapters.toolchain import Toolchain
from ._destroy import destroy_cluster, plan_destruction
from ._engine import apply, deploy, plan
from ._errors import (
    AwsError,
    Cancelled,
    DeployError,
    Incomplete,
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
from ._operations.listeners import warn_of_stale_listeners
from ._operations.recycle import recycle_nodes
from ._operations.taint import taint_nodes, untaint_nodes
from ._refresh import fetch_instance_facts, pull_charts
from ._removal import plan_removal, remove_module
from ._rendering import render
from ._results import Consequence, Plan, Report
from ._smoke import SmokeCheck, SmokeResult, smoke
from ._state import bootstrap
from ._state_locks import StateLock, force_unlock
from ._tail import Tail, finish_deploy
from ._target import Target

__all__ = [
    "AwsError",
    "Cancelled",
    "Consequence",
    "DeployError",
    "Event",
    "Incomplete",
    "KubeError",
    "LeaseError",
    "Plan",
    "Refused",
    "RegistryError",
    "Report",
    "SmokeCheck",
    "SmokeResult",
    "StateLock",
    "Subscriber",
    "Tail",
    "Target",
    "TimedOut",
    "ToolError",
    "Toolchain",
    "apply",
    "bootstrap",
    "deploy",
    "destroy_cluster",
    "exclusive",
    "fetch_instance_facts",
    "finish_deploy",
    "force_unlock",
    "generate_arc_runners",
    "operation",
    "plan",
    "plan_destruction",
    "plan_removal",
    "pull_charts",
    "recycle_nodes",
    "remove_module",
    "render",
    "smoke",
    "taint_nodes",
    "untaint_nodes",
    "warn_of_stale_listeners",
    "write_rendering",
]
