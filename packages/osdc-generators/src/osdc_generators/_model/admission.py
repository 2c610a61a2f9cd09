"""Admission policies, which the API server itself enforces."""

from collections.abc import Collection, Mapping

from pydantic_core import to_json

from .. import kube
from ..kube import Manifest

POLICY = "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"
POLICY_BINDING = "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding"

# The API server takes these from a token that is bound to a pod, so its holder cannot choose them.
_OF_TOKEN = "request.userInfo.?extra[?'authentication.kubernetes.io/{}'].orValue([''])[0]"
NODE_OF_TOKEN, POD_OF_TOKEN = _OF_TOKEN.format("node-name"), _OF_TOKEN.format("pod-name")


def cel(value: object) -> str:
    """Write plain data as a literal of CEL, in which text stays text.

    Kubernetes refuses a list or a map whose values differ in type, unless each is marked as dynamic. The time in which
    it compiles an expression grows with the square of those marks, so they are left out where they plainly can be.
    """
    if isinstance(value, Mapping):
        pairs = zip(value, _of_one_type(value.values()), strict=True)
        return "{" + ", ".join(f"{cel(str(key))}: {each}" for key, each in pairs) + "}"
    if isinstance(value, list | tuple) and not all(isinstance(each, str) for each in value):
        return "[" + ", ".join(_of_one_type(value)) + "]"
    return to_json(value).decode()


def _of_one_type(values: Collection[object]) -> list[str]:
    are_alike = len(values) == 1 or all(isinstance(each, str) for each in values)
    return [cel(each) if are_alike else f"dyn({cel(each)})" for each in values]


def admission_policy(name: str, spec: Manifest) -> list[Manifest]:
    """Build a ValidatingAdmissionPolicy that refuses what it cannot evaluate, and the binding that enforces it."""
    validations = [each | {"reason": "Forbidden"} for each in spec["validations"]]
    binding = {"policyName": name, "validationActions": ["Deny"]}
    policy = spec | {"failurePolicy": "Fail", "validations": validations}
    return [
        kube.manifest(*POLICY, name, spec=policy),
        kube.manifest(*POLICY_BINDING, name, spec=binding),
    ]


def own_taint_policy(account: str, namespace: str, taint: str, *, may_add: bool = False) -> list[Manifest]:
    """Build the policy under which a service account may only remove one taint, from the node that its pod is on.

    RBAC cannot say that, and root on a node can take the token of any pod there. With `may_add`, it may set it too.
    """
    fields = ("labels", "annotations", "finalizers", "ownerReferences")
    same = [f"object.metadata.?{field} == oldObject.metadata.?{field}" for field in fields]
    for one, other in (("object", "oldObject"), ("oldObject", "object")):
        same.append(f"dyn({one}.spec).all(key, key == 'taints' || dyn({one}.spec)[?key] == dyn({other}.spec)[?key])")
    before, after = (f"{node}.spec.?taints.orValue([])" for node in ("oldObject", "object"))
    same.append(f"{before}.filter(t, t.key != {cel(taint)}) == {after}.filter(t, t.key != {cel(taint)})")
    if not may_add:
        same.append(f"{after}.all(t, t in {before})")
    user = f"system:serviceaccount:{namespace}:{account}"
    nodes = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}
    only = f"this account may only {'set' if may_add else 'lift'} the taint {taint}"
    spec = {
        "matchConstraints": {"resourceRules": [nodes]},
        "matchConditions": [{"name": "account", "expression": f"request.userInfo.username == {cel(user)}"}],
        "validations": [
            {"expression": f"request.name == {NODE_OF_TOKEN}", "message": "this account may change only its own node"},
            {"expression": " && ".join(same), "message": only},
        ],
    }
    return admission_policy(f"osdc-taint.{namespace}.{account}", spec)
