"""Which nodes a pod's selector, required affinity and tolerations admit."""

from collections.abc import Mapping

from osdc_generators import Manifest


def _holds(requirement: Manifest, facts: Mapping[str, str]) -> bool:
    value, listed = facts.get(requirement["key"]), requirement.get("values", ())
    match requirement["operator"]:
        case "In" | "NotIn" as operator:
            return (value in listed) == (operator == "In")
        case "Exists" | "DoesNotExist" as operator:
            return (value is not None) == (operator == "Exists")
        case operator:
            if not (value and value.isdecimal()):
                return False
            return int(value) > int(listed[0]) if operator == "Gt" else int(value) < int(listed[0])


def _matches(term: Manifest, metadata: Manifest) -> bool:
    labels, fields = metadata.get("labels", {}), {"metadata.name": metadata.get("name", "")}
    return all(_holds(each, labels) for each in term.get("matchExpressions", ())) and all(
        _holds(each, fields) for each in term.get("matchFields", ())
    )


def _tolerates(toleration: Manifest, taint: Manifest) -> bool:
    return (
        toleration.get("key") in (None, "", taint["key"])
        and toleration.get("effect") in (None, "", taint["effect"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def may_run_on(pod_spec: Manifest, node: Manifest) -> bool:
    """Room is not considered, nor are the taints of a node's condition, which DaemonSets' pods mostly tolerate."""
    affinity = pod_spec.get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [{}])
    barring = [
        taint
        for taint in node.get("spec", {}).get("taints", ())
        if taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith("node.kubernetes.io/")
    ]
    return (
        pod_spec.get("nodeSelector", {}).items() <= node["metadata"].get("labels", {}).items()
        and any(_matches(term, node["metadata"]) for term in terms)
        and all(any(_tolerates(each, taint) for each in pod_spec.get("tolerations", ())) for taint in barring)
    )
