"""Whether a pod's selectors and tolerations let it onto a node, by the scheduler's rules."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._live import Manifest


def _holds(requirement: Manifest, labels: Mapping[str, str]) -> bool:
    label, values = labels.get(requirement["key"]), requirement.get("values") or ()
    match requirement["operator"]:
        case "In":
            return label in values
        case "NotIn":
            return label not in values
        case "Exists":
            return label is not None
        case "DoesNotExist":
            return label is None
        case "Gt":
            return label is not None and label.isdecimal() and int(label) > int(values[0])
        case "Lt":
            return label is not None and label.isdecimal() and int(label) < int(values[0])
        case operator:
            raise ValueError(f"'{operator}' is no operator of a node selector")


def selects(pod: Mapping[str, Any], labels: Mapping[str, str]) -> bool:
    """Whether the labels meet the pod spec's `nodeSelector` and its required node affinity."""
    if (selector := pod.get("nodeSelector")) and not selector.items() <= labels.items():
        return False
    affinity = (pod.get("affinity") or {}).get("nodeAffinity") or {}
    if not (required := affinity.get("requiredDuringSchedulingIgnoredDuringExecution")):
        return True
    terms = [term.get("matchExpressions") for term in required["nodeSelectorTerms"]]
    return any(term and all(_holds(requirement, labels) for requirement in term) for term in terms)


def _covers(toleration: Manifest, taint: Manifest) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key") in (None, "", taint["key"])
    return bool(toleration.get("key") == taint["key"] and toleration.get("value", "") == taint.get("value", ""))


def tolerates(pod: Mapping[str, Any], taints: Iterable[Manifest]) -> bool:
    """Whether the pod spec tolerates every one of the taints."""
    tolerations = pod.get("tolerations") or ()
    return all(any(_covers(toleration, taint) for toleration in tolerations) for taint in taints)
