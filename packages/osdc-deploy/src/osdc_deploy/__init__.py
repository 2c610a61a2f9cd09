"""OSDC's live stages: bootstrap, plan, apply and smoke. `osdc_deploy.rehearsal` runs them on a local stack."""

from ._adapters.github import GitHubError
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
from ._gates.lint import lint
from ._gates.result import GateCheck, GateResult
from ._gates.unit_tests import run_tests
from ._operation import exclusive, operation
from ._pipelines import PipelineCluster, comment_on_pull_request, rollout
from ._refresh import fetch_instance_facts, pull_charts
from ._rendering import render
from ._results import Consequence, Plan, Report
from ._smoke import SmokeCheck, SmokeResult, smoke
from ._state import bootstrap
from ._suites.compactor import compactor_test
from ._suites.integration import integration_test
from ._suites.janitor import janitor_test
from ._suites.load import load_test
from ._suites.result import SuiteCheck, SuiteResult
from ._suites.scenarios import Pace, restore_after_tests
from ._suites.workload import workload_test
from ._target import Target

__all__ = [
    "AwsError",
    "Cancelled",
    "Consequence",
    "DeployError",
    "Event",
    "GateCheck",
    "GateResult",
    "GitHubError",
    "KubeError",
    "LeaseError",
    "Pace",
    "PipelineCluster",
    "Plan",
    "Refused",
    "RegistryError",
    "Report",
    "SmokeCheck",
    "SmokeResult",
    "Subscriber",
    "SuiteCheck",
    "SuiteResult",
    "Target",
    "TimedOut",
    "ToolError",
    "Toolchain",
    "apply",
    "bootstrap",
    "comment_on_pull_request",
    "compactor_test",
    "deploy",
    "exclusive",
    "fetch_instance_facts",
    "generate_arc_runners",
    "integration_test",
    "janitor_test",
    "lint",
    "load_test",
    "operation",
    "plan",
    "pull_charts",
    "render",
    "restore_after_tests",
    "rollout",
    "run_tests",
    "smoke",
    "workload_test",
    "write_rendering",
]
