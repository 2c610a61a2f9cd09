"""What keeps a single-use node to one job, and keeps root there from reaching further."""

from osdc_generators import Context, Manifest, kube, names
from osdc_generators._internal import HOST_CLAIM_PATH, NODE_OF_TOKEN, admission_policy, cel, own_taint_policy
from osdc_generators.kit import TaintRemover, read_node_script

NAME, NAMESPACE = "node-sealer", "kube-system"
USED_TAINT = "osdc.io/used"
# EKS's add-ons have a pod on every node, and some may patch any node in order to lift a taint of theirs.
ADD_ONS = ("ebs-csi-node-sa", "efs-csi-node-sa", "kube-proxy")
_IS_KUBELET = "'system:nodes' in request.userInfo.?groups.orValue([])"


def sealer(ctx: Context) -> list[Manifest]:
    """Build the DaemonSet that taints a single-use node before its job may start, with its script and rights."""
    remover, script = TaintRemover.of(ctx), read_node_script(ctx.path("scripts/node_sealer.py"))
    run = 'python3 /scripts/node_sealer.py "$@"\nexec sleep infinity'
    container = {
        "name": "sealer",
        "image": names.AMAZON_LINUX_IMAGE,
        "command": ["/bin/bash", "-euc", run, NAME, "/claim", USED_TAINT],
        "env": [kube.env_from_field("NODE_NAME", "spec.nodeName")],
        # Its work is done before the job starts, so it takes no room from it.
        "resources": kube.resources(("0", "0"), ("200m", "64Mi")),
        "securityContext": kube.hardened() | {"runAsNonRoot": False, "runAsUser": 0},
        "volumeMounts": [kube.mount("scripts", "/scripts", read_only=True), kube.mount("claim", "/claim")],
    }
    pod = {
        "serviceAccountName": NAME,
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,
        "terminationGracePeriodSeconds": 1,
        "nodeSelector": {names.SINGLE_USE_LABEL: "true"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [kube.config_map_volume("scripts", NAME), kube.host_volume("claim", HOST_CLAIM_PATH)],
    }
    files = {"node_sealer.py": script, "taint_remover.py": remover.source}
    daemon_set = kube.workload(
        "DaemonSet",
        NAME,
        NAMESPACE,
        selector={"app": NAME},
        pod=pod,
        restart_on=files.values(),
        updateStrategy=kube.rolling("100%"),
    )
    return [
        *own_taint_policy(NAME, NAMESPACE, USED_TAINT, may_add=True),
        kube.service_account(NAME, NAMESPACE),
        *kube.grant(NAME, kube.account_subject(NAME, NAMESPACE), [kube.rule("nodes", "patch")]),
        kube.config_map(NAME, NAMESPACE, files),
        daemon_set,
    ]


def node_policy(ctx: Context) -> list[Manifest]:
    """Build the policy on the credentials that root finds on a node: the kubelet's, the sealer's and the add-ons'."""
    accounts = [f"system:serviceaccount:{NAMESPACE}:{name}" for name in (NAME, *ADD_ONS)]
    is_on_a_node = f"request.userInfo.username in {cel(accounts)} || {_IS_KUBELET}"
    # EKS's authenticator says which role a kubelet has.
    role = f":role/{ctx.cluster.cluster_name}-single-use-node"
    has_role = f"request.userInfo.?extra.?canonicalArn.orValue([]).exists(arn, arn.endsWith({cel(role)}))"
    resources = {"UPDATE": ["nodes", "nodes/status"], "CREATE": ["nodes", "pods", "serviceaccounts/token"]}
    demands = {"UPDATE": _demands_on_updates(), "CREATE": _demands_on_the_role()}
    spec = {
        "matchConstraints": {
            "resourceRules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": kinds}
                for operation, kinds in resources.items()
            ]
        },
        "matchConditions": [
            {"name": "is-on-a-node", "expression": f"request.operation == 'UPDATE' ? {is_on_a_node} : {has_role}"}
        ],
        "validations": [
            {"expression": f"request.operation != {cel(operation)} || {expression}", "message": message}
            for operation in demands
            for message, expression in demands[operation].items()
        ],
    }
    return admission_policy("osdc-single-use-nodes", spec)


def _demands_on_updates() -> dict[str, str]:
    """Say in CEL how a node may be changed, by the message of each refusal."""
    was_used = f"oldObject.spec.?taints.orValue([]).exists(t, t.key == {cel(USED_TAINT)})"
    kept = [
        f"oldObject.spec.taints.all(t, t.key != {cel(USED_TAINT)} || t in object.spec.?taints.orValue([]))",
        "object.metadata.?finalizers == oldObject.metadata.?finalizers",
        # With other labels it could draw the VPC CNI, or DaemonSets that have Secrets. A CSI driver adds its own.
        unchanged("labels", "!key.startsWith('topology.')"),
        # With karpenter.sh/do-not-disrupt it would never be terminated.
        unchanged("annotations", "key.contains('karpenter')"),
    ]
    return {
        # Kubernetes itself keeps a kubelet to its own node.
        "this account may change only its own node": f"{_IS_KUBELET} || request.name == {NODE_OF_TOKEN}",
        "a node that has had its job keeps its taint, labels and finalizers until it is terminated": (
            f"!{was_used} || {' && '.join(kept)}"
        ),
    }


def _demands_on_the_role() -> dict[str, str]:
    """Likewise for what the role of single-use nodes may create. A copy of its keys outlasts the node by hours."""
    kind = "request.resource.resource"
    is_as_launched = (
        f"object.metadata.?labels[?{cel(names.SINGLE_USE_LABEL)}].orValue('') == 'true'"
        " && object.spec.?taints.orValue([]).exists(t, t.key == 'karpenter.sh/unregistered' && t.effect == 'NoExecute')"
    )
    return {
        # Otherwise it could join again once it is terminated, and draw the VPC CNI or other jobs.
        "a single-use node joins with its label, and waits for Karpenter": f"{kind} != 'nodes' || {is_as_launched}",
        # With the right labels, a static pod would get a share of any Service's connections.
        "a single-use node has no static pods": f"{kind} != 'pods'",
        # This holds even if the add-on's affinity is lost.
        "a single-use node gets no token of the CNI's": f"{kind} != 'serviceaccounts' || request.name != 'aws-node'",
    }


def unchanged(field: str, which: str) -> str:
    """Say in CEL that a node keeps those of its `labels` or `annotations` for whose `key` the condition holds."""
    new, old = (f"{node}.metadata.?{field}.orValue({{}})" for node in ("object", "oldObject"))
    return " && ".join(f"{keys}.all(key, !({which}) || {new}[?key] == {old}[?key])" for keys in (new, old))
