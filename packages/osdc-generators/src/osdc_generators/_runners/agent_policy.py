"""The admission policy that holds each agent to its own job's pod, as its runner's template describes it."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from osdc_config._internal import parse_documents

from .. import names
from .._model.admission import POD_OF_TOKEN, admission_policy, cel
from .._model.steps import Step, manifests_in, releases_in
from .._model.templating import packaged_text
from ..kube import Manifest
from .job_pod_file import read_job_pod
from .runner_pod import JOB_POD_KEY

AGENT_POLICY_PREFIX = "osdc-agents."
# An expression of CEL may have 100,000 characters, but the API server would take seconds to compile that.
_MOST_CHARACTERS = 25_000
# The fields that decide where a pod runs, and what it shares with its node.
_PLACING = (
    *("nodeName", "nodeSelector", "affinity", "priorityClassName", "runtimeClassName"),
    *("hostNetwork", "hostPID", "hostIPC"),
)
# The API server adds these by itself.
_ALWAYS_TOLERATED = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", names.GPU_LABEL)
# What containerd gives every container, so asking for one gains nothing.
_USUAL_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "NET_RAW"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
_FOLDERS_OF_OUR_HOOKS = [
    {"hostPath": {"path": f"{names.HOST_JOB_HOOKS_PATH}/{each}"}} for each in ("runtime", "externals")
]
# The letters and digits from which Kubernetes generates the end of a name.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]{5}"

# Each field's name, and its value in CEL.
_Rule = tuple[tuple[str, str], ...]


def agent_policies(module: str, steps: Sequence[Step]) -> list[Manifest]:
    """Build the policies for the `container` scale sets among a module's steps, whatever patches those have had."""
    batches: list[dict[str, _Rule]] = []
    written: set[tuple[str, str]] = set()
    room = 0
    for scale_set, template in _job_pods(steps):
        rule = _rule_of(template)
        if _characters(scale_set, rule, written) > room:
            batches.append({})
            written, room = set(), _MOST_CHARACTERS
        batches[-1][scale_set] = rule
        room -= _characters(scale_set, rule, written)
        written.update(rule)
    return [
        item
        for number, batch in enumerate(batches, 1)
        for item in _policy(f"{AGENT_POLICY_PREFIX}{module}.{number}", batch)
    ]


def _characters(scale_set: str, rule: _Rule, written: Container[tuple[str, str]]) -> int:
    """Return how much a scale set adds to a policy, which has each value only once."""
    return len(scale_set) + sum(len(value) for field, value in rule if (field, value) not in written)


def _job_pods(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    """Yield each scale set's name, with the template in the ConfigMap that its agents mount."""
    files = {
        item["metadata"]["name"]: item["data"][JOB_POD_KEY]
        for item in manifests_in(steps)
        if item["kind"] == "ConfigMap" and JOB_POD_KEY in (item.get("data") or ())
    }
    for release in releases_in(steps):
        for volume in release.values.get("template", {}).get("spec", {}).get("volumes") or ():
            if text := files.get((volume.get("configMap") or {}).get("name")):
                label = release.values.get("runnerScaleSetName") or release.name
                yield label.replace("_", "-"), text
                break


@cache
def _common_spec() -> Any:
    return parse_documents(packaged_text("agent-policy.yaml").encode(), Path("agent-policy.yaml"))[0]


def _policy(name: str, rules: Mapping[str, _Rule]) -> list[Manifest]:
    agents = f"^({'|'.join(map(re.escape, rules))})(-{_RANDOM})?-runner-[a-z0-9]{{5}}$"
    accounts = f"system:serviceaccount:{names.RUNNER_NAMESPACE}:"
    is_agent = f"request.userInfo.username.startsWith({cel(accounts)}) && {POD_OF_TOKEN}.matches({cel(agents)})"
    numbers = {rule: number for number, rule in enumerate(dict.fromkeys(rules.values()))}
    first = {
        "agent": POD_OF_TOKEN,
        "numbers": "{" + ",\n".join(f"{cel(key)}: {numbers[rule]}" for key, rule in rules.items()) + "}",
        # ARC names an agent SET-runner-xxxxx, with or without five more characters after SET.
        "stem": "variables.agent.substring(0, size(variables.agent) - 13)",
        "number": (
            "variables.numbers[variables.stem in variables.numbers"
            " ? variables.stem : variables.stem.substring(0, size(variables.stem) - 6)]"
        ),
        "rule": "{" + ",\n".join(map(_field_by_number, zip(*numbers, strict=True))) + "}",
    }
    variables = [*({"name": key, "expression": text} for key, text in first.items()), *_common_spec()["variables"]]
    own = {"matchConditions": [{"name": "is-an-agent", "expression": is_agent}], "variables": variables}
    return admission_policy(name, _common_spec() | own)


def _field_by_number(of_each_rule: Sequence[tuple[str, str]]) -> str:
    """Write one field of the agent's rule, as a choice among the values that the rules have for it."""
    (field, _), *_ = of_each_rule
    values = [f"dyn({value})" for _, value in of_each_rule]
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    if len(places) == 1:
        return f"{cel(field)}: {values[0]}"
    choices = ",\n  ".join(places)
    return f"{cel(field)}: [\n  {choices}\n][{[places[value] for value in values]}[variables.number]]"


# Clusters share their runners, and runners that differ only in size share their rule.
@lru_cache(maxsize=1024)
def _rule_of(template: str) -> _Rule:
    pod = read_job_pod(template)
    for container in pod["spec"].get("containers") or ():
        # Templates differ mostly in these values, which the rule does not read.
        container["env"] = [each for each in container.get("env") or () if "valueFrom" in each]
        container["resources"] = {"limits": dict.fromkeys((container.get("resources") or {}).get("limits") or (), 1)}
    return _rule_as_cel(to_json(pod))


@lru_cache(maxsize=1024)
def _rule_as_cel(pod: bytes) -> _Rule:
    return tuple((field, _json_as_cel(to_json(value))) for field, value in _rule(from_json(pod)).items())


# Rules differ in few of their fields.
@lru_cache(maxsize=1024)
def _json_as_cel(value: bytes) -> str:
    return cel(from_json(value))


def _rule(template: Manifest) -> Manifest:
    """Reduce a template to what the expressions in agent-policy.yaml compare a pod with."""
    metadata, spec = template.get("metadata") or {}, _as_stored(template["spec"])
    containers = [*spec.get("containers", ()), *spec.get("initContainers", ())]
    contexts = [each["securityContext"] for each in (spec, *containers) if "securityContext" in each]
    volumes = spec.get("volumes", ())
    written = {
        mount["name"] for each in containers for mount in each.get("volumeMounts", ()) if not mount.get("readOnly")
    }
    fixed = {key: spec[key] for key in _PLACING if spec.get(key)}
    return {
        "account": spec.get("serviceAccountName", "default"),
        "labels": metadata.get("labels") or {},
        "annotations": metadata.get("annotations") or {},
        "initContainers": [
            [each["name"], each["image"], *each.get("command", ())] for each in spec.get("initContainers", ())
        ],
        "fixed": fixed,
        "absent": [key for key in _PLACING if key not in fixed],
        "tolerated": list(_tolerated(spec.get("tolerations", ()), containers)),
        "secrets": sorted(set(_secret_names(spec))),
        "volumes": [*_FOLDERS_OF_OUR_HOOKS, *filter(None, map(_source, volumes))],
        "writable": [each["hostPath"]["path"] for each in volumes if "hostPath" in each and each["name"] in written],
        "capabilities": [
            *_USUAL_CAPABILITIES,
            *(name for each in contexts for name in each.get("capabilities", {}).get("add", ())),
        ],
        "privileges": contexts,
        "hasSeccomp": "seccompProfile" in spec.get("securityContext", ()),
    }


def _as_stored(value: Any) -> Any:
    """Leave out the fields without a value, as the API server does."""
    if isinstance(value, dict):
        return {key: _as_stored(each) for key, each in value.items() if each is not None and each != []}
    return [_as_stored(each) for each in value] if isinstance(value, list) else value


def _tolerated(tolerations: Iterable[Manifest], containers: Iterable[Manifest]) -> Iterator[str]:
    """Yield `key=value` for a taint that the pod may tolerate, and `key` where any value will do."""
    yield from _ALWAYS_TOLERATED
    for each in tolerations:
        key = each.get("key", "")
        yield key if each.get("operator") == "Exists" else f"{key}={each.get('value', '')}"
    # On EKS, a pod that asks for a device or for huge pages tolerates the taint of that name.
    for container in containers:
        limits = container.get("resources", {}).get("limits", ())
        yield from (name for name in limits if "/" in name or name.startswith("hugepages-"))


def _source(volume: Manifest) -> Manifest:
    """Return what a volume is made of, without the parts to which the API server adds defaults."""
    return {
        kind: {field: value for field, value in fields.items() if value and not isinstance(value, dict | list)}
        for kind, fields in volume.items()
        if kind not in ("name", "emptyDir", "configMap")
    }


def _secret_names(value: Any) -> Iterator[str]:
    """Yield the name of every Secret that this part of a pod's spec refers to."""
    if isinstance(value, list):
        for each in value:
            yield from _secret_names(each)
    elif isinstance(value, dict):
        for key, each in value.items():
            if key in ("secret", "secretRef", "secretKeyRef") and isinstance(each, dict):
                yield each.get("secretName") or each["name"]
            elif key == "imagePullSecrets":
                yield from (login["name"] for login in each)
            elif isinstance(each, dict | list):
                yield from _secret_names(each)
