"""The compactor as a process, under the ServiceAccount and RBAC that it ships with, against a real API server.

The real scheduler places the pods. The tests play Karpenter: they add nodes, and delete empty tainted ones.
"""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node_compactor.cluster import Cluster
from node_compactor.settings import Settings
from osdc_config._yaml.load import load_tree
from osdc_deploy import render
from osdc_generators import kube
from osdc_generators.kit import dump_yaml
from support import REPOSITORY, only
from support.live import account_token, eventually, free_port, scrape
from support.project import define

TAINT = "node-compactor.osdc.io/consolidating"
RESERVED, DO_NOT_DISRUPT = "node-compactor.osdc.io/capacity-reserved", "karpenter.sh/do-not-disrupt"
UNDAMPED = {
    "INTERVAL": 0.1,
    "MIN_NODE_AGE": 0,
    "TAINT_RATE": 1,
    "FLEET_COOLDOWN": 0,
    "TAINT_COOLDOWN": 0,
    "SPARE_CAPACITY_NODES": 0,
    "SPARE_CAPACITY_RATIO": 0,
    "PEAK_WINDOW_SECONDS": 0,
}
SUCCESSES = 'node_compactor_reconcile_cycles_total{status="success"}'


class Fleet:
    """Nodes of 64 cores, and pods of 30."""

    def __init__(self, api, project, folder):
        self.api, self.name, self._folder = api, project.name, folder
        self.taints = [kube.taint("node-fleet", self.name), kube.taint("instance-type", "r5.16xlarge")]
        self.process, self._pods = None, []
        with project.target() as target:
            self._kubeconfig = load_tree(target.kubeconfig)

    def add_pool(self):
        self.api.apply(define(None, "karpenter.sh/v1", "NodePool", "Cluster"))
        eventually(
            lambda: self.api.find("karpenter.sh/v1", "NodePool") or self.api.serves("karpenter.sh/v1", "NodePool")
        )
        template = {"template": {"spec": {"requirements": []}}}
        self.api.apply(
            kube.manifest("karpenter.sh/v1", "NodePool", self.name, labels={self.name: "true"}, spec=template)
        )

    def add_nodes(self, count, annotations=None):
        labels = {"karpenter.sh/nodepool": self.name, "node-fleet": self.name, "instance-type": "r5.16xlarge"}
        room = {"cpu": "64", "memory": "512Gi", "pods": "100"}
        for number in range(count):
            node = kube.manifest(
                "v1",
                "Node",
                f"{self.name}-{number}",
                labels=labels,
                annotations=annotations,
                spec={"taints": self.taints},
            )
            self.api.create(node | {"status": {"allocatable": room, "capacity": room}})
            self.api.merge(node)

    def add_pods(self, count):
        container = {"name": "job", "image": "job", "resources": kube.resources(("30", "120Gi"))}
        tolerations = [kube.toleration(taint["key"], taint["value"]) for taint in self.taints]
        spec = {"containers": [container], "nodeSelector": {"node-fleet": self.name}, "tolerations": tolerations}
        for _ in range(count):
            self._pods.append(f"{self.name}-{len(self._pods)}")
            self.api.create(
                kube.manifest("v1", "Pod", self._pods[-1], "default", labels={"test": self.name}, spec=spec)
            )

    def placement(self):
        return [pod["spec"].get("nodeName") for pod in self.api.find("v1", "Pod", "default", f"test={self.name}")]

    def finish_pods(self):
        while self._pods:
            self.api.delete("v1", "Pod", self._pods.pop(), "default", now=True)

    def nodes(self):
        return {
            node["metadata"]["name"]: node for node in self.api.find("v1", "Node", selector=f"node-fleet={self.name}")
        }

    def tainted(self):
        return {
            name for name, node in self.nodes().items() if any(each["key"] == TAINT for each in node["spec"]["taints"])
        }

    def annotated(self, key):
        return {name for name, node in self.nodes().items() if key in node["metadata"].get("annotations", {})}

    def sign_in(self):
        """A kubeconfig with the compactor's own token."""
        self._kubeconfig["users"][0]["user"] = {"token": account_token(self.api, "node-compactor", "kube-system")}
        (self._folder / "kubeconfig").write_text(dump_yaml(self._kubeconfig))
        return str(self._folder / "kubeconfig")

    def start(self, **settings):
        self._port = free_port()
        own = {
            "NODEPOOL_LABEL": self.name,
            "METRICS_ADDRESS": "127.0.0.1",
            "METRICS_PORT": self._port,
            "HEALTH_FILE": self._folder / "healthy",
        }
        environ = {f"COMPACTOR_{name}": str(value) for name, value in (UNDAMPED | own | settings).items()}
        environ |= {"KUBECONFIG": self.sign_in(), "PYTHONPATH": str(REPOSITORY / "base/node-compactor/src")}
        with (self._folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "node_compactor"], env=os.environ | environ, stderr=log
            )

    def metrics(self):
        assert self.process.poll() is None, self.log()
        return scrape(self._port)

    def cycles(self, count=2):
        """Wait for that many whole cycles."""
        before = self.metrics().get(SUCCESSES, -1)
        eventually(lambda: self.metrics().get(SUCCESSES, 0) > before + count)

    def stop(self, stop=signal.SIGTERM):
        self.process.send_signal(stop)
        return self.process.wait(30)

    def log(self):
        return (self._folder / "log").read_text()


@pytest.fixture(scope="module")
def shipped(platform):
    return [
        item for item in render(platform, "demo").component("node-compactor").objects if item["kind"] != "Deployment"
    ]


@pytest.fixture
def fleet(api, project, shipped, tmp_path):
    for item in shipped:
        api.apply(item)
    fleet = Fleet(api, project, tmp_path)
    fleet.add_pool()
    yield fleet
    if fleet.process:
        fleet.stop()
    fleet.finish_pods()
    for name in fleet.nodes():
        api.delete("v1", "Node", name)
    api.delete("karpenter.sh/v1", "NodePool", fleet.name)


def test_a_fleet_follows_its_load_up_and_down_and_is_left_clean(fleet):
    fleet.add_nodes(4)
    fleet.add_pods(8)
    eventually(lambda: all(fleet.placement()))
    fleet.start(MIN_NODES=2)
    fleet.cycles()
    assert fleet.tainted() == set(), "a scale-up leaves its nodes open"

    fleet.finish_pods()
    # While pods end one by one, the closed nodes change, and a pod could slip onto one that is open for a moment.
    fleet.cycles()
    assert len(fleet.tainted()) == 2
    fleet.add_pods(5)
    eventually(lambda: all(fleet.placement()))
    assert len(set(fleet.placement())) > 2, "a burst opens nodes"

    fleet.finish_pods()
    fleet.cycles()
    assert len(fleet.tainted()) == 2
    fleet.api.delete("v1", "Node", min(fleet.tainted()))
    fleet.cycles()
    assert (len(fleet.nodes()), len(fleet.tainted())) == (3, 1), "min_nodes holds as emptied nodes are deleted"
    metrics = fleet.metrics()
    assert metrics[f'node_compactor_managed_nodes{{fleet="{fleet.name}"}}'] == 3
    assert sum(name.startswith("node_compactor_node_utilization_ratio") for name in metrics) == 6
    assert metrics['node_compactor_taint_operations_total{action="burst_untaint",status="success"}'] >= 1
    assert metrics['node_compactor_reconcile_cycles_total{status="error"}'] == 0

    assert fleet.stop() == 0
    assert [node["spec"]["taints"] for node in fleet.nodes().values()] == [fleet.taints] * 3


def test_young_nodes_are_not_tainted(fleet):
    fleet.add_nodes(3)
    fleet.start(MIN_NODE_AGE=3600)
    fleet.cycles()
    assert fleet.tainted() == set()


def test_the_rate_caps_a_cycle_and_a_dry_run_writes_nothing_even_at_shutdown(fleet):
    fleet.add_nodes(9)
    fleet.start(TAINT_RATE=0.25, INTERVAL=600)
    fleet.cycles(1)
    tainted = fleet.tainted()
    assert len(tainted) == 2
    assert fleet.metrics()[f'compactor_rate_limit_blocks_total{{nodepool="{fleet.name}"}}'] == 6
    fleet.stop(signal.SIGKILL)
    fleet.start(DRY_RUN="yes")
    fleet.cycles()
    assert (fleet.stop(), fleet.tainted()) == (0, tainted)
    assert "(dry run)" in fleet.log()


@pytest.mark.parametrize("theirs", [False, True])
def test_a_reserved_node_stays_open_beside_the_minimum_and_is_released(fleet, theirs):
    fleet.add_nodes(4, {DO_NOT_DISRUPT: "true"} if theirs else None)
    before = fleet.annotated(DO_NOT_DISRUPT)
    fleet.start(CAPACITY_RESERVATION_NODES=1, MIN_NODES=2)
    fleet.cycles()
    reserved = only(fleet.annotated(RESERVED))
    assert reserved in fleet.annotated(DO_NOT_DISRUPT) - fleet.tainted()
    assert len(fleet.tainted()) == 2
    assert (fleet.stop(signal.SIGINT), fleet.annotated(RESERVED), fleet.annotated(DO_NOT_DISRUPT)) == (0, set(), before)


def test_the_peak_window_delays_tainting_even_across_a_restart(fleet):
    fleet.add_nodes(2)
    fleet.add_pods(4)
    fleet.start(PEAK_WINDOW_SECONDS=3600)
    fleet.cycles()
    fleet.stop()
    fleet.finish_pods()
    fleet.start(PEAK_WINDOW_SECONDS=3600)
    fleet.cycles()
    assert fleet.tainted() == set()
    fleet.stop()
    assert (
        json.loads(fleet.api.get("v1", "ConfigMap", "node-compactor-memory", "kube-system")["data"]["memory.json"])[
            "version"
        ]
        == 1
    )
    fleet.start(PEAK_WINDOW_SECONDS=3)
    eventually(lambda: len(fleet.tainted()) == 1)


def test_a_node_that_lost_its_instance_type_taint_is_not_written_and_the_others_are(fleet):
    fleet.add_nodes(3)
    fleet.api.merge(kube.manifest("v1", "Node", f"{fleet.name}-0", spec={"taints": fleet.taints[:1]}))
    fleet.start(INTERVAL=600)
    fleet.cycles(1)
    assert fleet.tainted() == {f"{fleet.name}-1"}
    assert fleet.metrics()['node_compactor_taint_operations_total{action="taint",status="error"}'] == 1


def test_failing_cycles_are_counted_and_it_recovers_when_it_may_read_again(fleet, shipped):
    fleet.add_nodes(2)
    fleet.api.delete("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "node-compactor")
    fleet.start()
    eventually(lambda: fleet.metrics().get('node_compactor_reconcile_cycles_total{status="error"}'))
    for item in shipped:
        fleet.api.apply(item)
    eventually(fleet.tainted)


def test_it_idles_before_karpenter_exists_and_refuses_bad_settings(fleet):
    fleet.api.delete("apiextensions.k8s.io/v1", "CustomResourceDefinition", "nodepools.karpenter.sh")
    eventually(
        lambda: not fleet.api.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "nodepools.karpenter.sh")
    )
    fleet.start()
    fleet.cycles()
    fleet.stop()
    fleet.add_pool()
    fleet.start(MIN_NODES="many")
    assert (fleet.process.wait(30), fleet.log()) == (1, "cannot start: COMPACTOR_MIN_NODES cannot be 'many'\n")


def test_taints_that_others_add_meanwhile_are_preserved(fleet):
    """Whatever the order of adds, taints and untaints, and while another writer races each of them."""
    fleet.add_nodes(1)
    name = only(fleet.nodes())
    with mock.patch.dict(os.environ, KUBECONFIG=fleet.sign_in()):
        cluster = Cluster(Settings())

    def add(key):
        patch = [{"op": "add", "path": "/spec/taints/-", "value": kube.taint(key)}]
        fleet.api.request("PATCH", f"/api/v1/nodes/{name}", name, patch, content_type="application/json-patch+json")

    @settings(max_examples=15)
    @given(st.lists(st.booleans(), min_size=1, max_size=4))
    def check(wanted):
        fleet.api.merge(kube.manifest("v1", "Node", name, spec={"taints": fleet.taints}))
        for number, taint in enumerate(wanted):
            with ThreadPoolExecutor(2) as pool:
                racing = pool.submit(cluster.set_taint, name, taint), pool.submit(add, f"other-{number}")
            assert [each.result() for each in racing] == [None, None]
        expected = [
            *(each["key"] for each in fleet.taints),
            *(f"other-{n}" for n in range(len(wanted))),
            *[TAINT] * wanted[-1],
        ]
        assert sorted(each["key"] for each in fleet.nodes()[name]["spec"]["taints"]) == sorted(expected)

    check()
    cluster.set_taint("a-node-that-is-gone", True)
    cluster.set_reserved(name, False)
    assert fleet.annotated(DO_NOT_DISRUPT) == set()
