"""Which nodes the scheduler would consider for a pod."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from .model import Constraints, Node, Requirement, Taint, Toleration

# These pass by themselves. `karpenter.sh/disrupted` does not: that node is going away.
_STARTUP_PREFIX = "node-init.osdc.io/"
_CONDITIONS = ("not-ready", "unreachable", "network-unavailable", "unschedulable")
_PRESSURES = ("memory-pressure", "disk-pressure", "pid-pressure")
_PASSING = {"karpenter.sh/unregistered", *(f"node.kubernetes.io/{each}" for each in _CONDITIONS + _PRESSURES)}


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    return toleration.operator == "Exists" or toleration.value == taint.value


def _meets(labels: Mapping[str, str], requirement: Requirement) -> bool:
    value, operator = labels.get(requirement.key), requirement.operator
    if operator in ("In", "NotIn"):
        return (value in requirement.values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    try:
        difference = int(value or "") - int(requirement.values[0])
    except ValueError:
        return False
    return difference > 0 if operator == "Gt" else difference < 0


def matches(constraints: Constraints, node: Node) -> bool:
    for taint in node.taints:
        blocks = (
            taint.effect != "PreferNoSchedule"
            and taint.key not in _PASSING
            and not taint.key.startswith(_STARTUP_PREFIX)
        )
        if blocks and not any(_tolerates(toleration, taint) for toleration in constraints.tolerations):
            return False
    return not constraints.terms or any(all(_meets(node.labels, each) for each in term) for term in constraints.terms)


def matching_nodes(all_constraints: Iterable[Constraints], nodes: Sequence[Node]) -> dict[Constraints, list[Node]]:
    """Nodes that are alike in all that the constraints look at are judged once."""
    distinct = dict.fromkeys(all_constraints)
    keys = sorted({requirement.key for constraints in distinct for term in constraints.terms for requirement in term})
    alike = defaultdict(list)
    for node in nodes if distinct else ():
        alike[node.taints, *map(node.labels.get, keys)].append(node)
    return {each: [node for group in alike.values() if matches(each, group[0]) for node in group] for each in distinct}
